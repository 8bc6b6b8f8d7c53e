"""The shortcuts of mujoco_cpu give what the long way gives."""

import copy

import mujoco
import numpy as np
import pytest
import torch

from isaaclab_sapg.physics import mujoco_pipeline
from isaaclab_sapg.physics.mujoco_broad_phase import enclose_geoms
from tests.support.sim import simulated

pytestmark = pytest.mark.integration


def flail(env, steps):
    """Return the observations under seeded actions, each held for a while."""
    rng, seen = torch.Generator().manual_seed(0), []
    env.reset(seed=0)
    for step in range(steps):
        if step % 8 == 0:
            actions = torch.randn(env.actions.shape, generator=rng)
        seen.append(env.step(actions)[0]["policy"])
    return torch.stack(seen)


@pytest.mark.parametrize("task", ["ShadowHand", "Reorient"])
def test_a_step_finds_the_contacts_and_the_state_of_mj_step(task):
    with simulated(8, task=task, physics="mujoco_cpu") as env:
        worker, contacts = env.sim.physics_manager._solver.stepper._workers[0], 0
        for steps in (5, 20, 40):
            flail(env, steps)  # This leaves the last world in the worker's model and data.
            model, ours, native = worker.model, worker.data, worker.native
            theirs = copy.copy(ours)
            enclose_geoms(native.broad_phase)
            for _ in range(30):
                mujoco_pipeline.step(native.model, native.data, native.integrator, native.broad_phase)
                mujoco.mj_step(model, theirs)
                np.testing.assert_array_equal(ours.contact.geom, theirs.contact.geom)
                np.testing.assert_allclose(ours.qvel, theirs.qvel, atol=1e-9)
                contacts += ours.ncon
        assert contacts > 90


@pytest.mark.parametrize("task", ["ShadowHand", "Reorient"])
def test_a_whole_control_step_equals_its_physics_steps(task):
    with simulated(8, task=task, physics="mujoco_cpu") as env:
        folded = flail(env, 3)
        assert env._physics_handles_decimation
        env._fold_steps, env._physics_handles_decimation = None, False
        torch.testing.assert_close(flail(env, 3), folded, atol=2e-3, rtol=1e-3)
