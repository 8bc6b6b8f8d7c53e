"""The copies by column, against Newton's own kernels on the same states."""

import numpy as np
import pytest
import torch
from newton import BodyFlags, ModelFlags

from tests.support.sim import simulated

pytestmark = pytest.mark.integration


def one_step(manager, start):
    """Return all that a solver's step sends and fetches. Both sides begin with rubbish."""
    solver, state, control = manager._solver, manager.backend.state_0, manager.backend.control
    data = solver.mjw_data
    state.joint_q.assign(start[0])
    state.joint_qd.assign(start[1])
    data.qacc_warmstart.zero_()
    for array in (data.qpos, data.qvel, data.ctrl, data.qfrc_applied, state.body_q, state.body_qd):
        array.fill_(7.0)
    solver.step(state, state, control, None, 0.005)
    arrays = data.ctrl, data.qfrc_applied, data.xfrc_applied, state.joint_q, state.joint_qd, state.body_q, state.body_qd
    return [array.numpy().copy() for array in arrays]


def assert_same_as_newton(manager):
    solver, state = manager._solver, manager.backend.state_0
    start, exchange = (state.joint_q.numpy().copy(), state.joint_qd.numpy().copy()), solver.exchange
    ours = one_step(manager, start)
    solver.exchange = None
    newtons = one_step(manager, start)
    solver.exchange = exchange
    assert all(np.isfinite(theirs).all() for theirs in newtons)
    for mine, theirs in zip(ours[:-2], newtons[:-2], strict=True):
        np.testing.assert_array_equal(mine, theirs)
    # MuJoCo computes the bodies' states in float64, and Newton in float32. A quaternion may have either sign.
    ours[-2][:, 3:] *= np.sign((ours[-2][:, 3:] * newtons[-2][:, 3:]).sum(1, keepdims=True))
    np.testing.assert_allclose(ours[-2], newtons[-2], atol=1e-5)
    np.testing.assert_allclose(ours[-1], newtons[-1], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("task", ["Throw", "Anymal"])
def test_every_way_through_the_exchange_equals_newtons(task):
    with simulated(16, "env.sim.physics.solver_cfg.num_threads=2", task=task, physics="mujoco_cpu") as env:
        manager, rng = env.sim.physics_manager, np.random.default_rng(0)
        for _ in range(3):
            env.step(torch.randn_like(env.actions))
        solver, control = manager._solver, manager.backend.control
        efforts = control.joint_f.numpy().reshape(16, -1)
        is_hinge = np.isin(np.arange(efforts.shape[1]), solver.exchange._velocities.newton)
        assert is_hinge.sum() == env.robot.num_joints
        control.joint_target_qd.assign(rng.normal(size=efforts.size))
        for dofs, is_copied in ((is_hinge, True), (~is_hinge, False)):
            efforts[:, dofs] = rng.normal(size=(16, dofs.sum()))
            assert solver.exchange.send_commands(control) == is_copied
            assert_same_as_newton(manager)

        efforts[:, ~is_hinge] = 0
        model = solver.model
        hinge = np.flatnonzero(np.diff(model.joint_qd_start.numpy()) == 1)[0]
        model.body_flags.numpy()[model.joint_child.numpy()[hinge]] = BodyFlags.KINEMATIC
        solver.notify_model_changed(ModelFlags.BODY_PROPERTIES)
        assert len(solver.exchange._velocities.newton) == env.robot.num_joints - 1
        assert_same_as_newton(manager)
