"""Contacts in the Kuka scene."""

import pytest
import torch

from isaaclab_sapg.tasks.kuka.objects import FAMILIES, object_pool
from tests.support.grasp import CUBE, grasp_actions
from tests.support.sim import CALM, idle, place_object, simulated, turn_arm_away

pytestmark = pytest.mark.integration


def test_every_shape_rests_at_its_half_height(physics):
    pool = object_pool(FAMILIES)
    with simulated(len(pool) + 2, *CALM, physics=physics) as env:
        sizes = 0.05 * torch.tensor([*pool, *pool[:2]], device=env.device)
        torch.testing.assert_close(env.object.data.body_mass.torch[:, 0].to(env.device), 400 * sizes.prod(dim=1))
        resting = torch.zeros_like(sizes)
        resting[:, 2] = 0.53 + sizes[:, 2] / 2
        turn_arm_away(env)
        place_object(env, resting + resting.new_tensor([0, 0, 0.003]))
        idle(env, 10)
        for _ in range(10):
            idle(env)
            assert (env.measure().object_pose[:, :3] - resting).abs().max() < 1e-3


@pytest.mark.backends("newton_mjwarp", "physx")
def test_scripted_grasp_lifts_the_cube_with_buffers_to_spare(physics):
    with simulated(2, *CALM, "env.object_families=['cube']", physics=physics) as env:
        place_object(env, CUBE)
        env.goal_pose[:, 2] = 2.0
        bonus, usage = 0, []
        for actions in grasp_actions(env):
            assert actions.abs().max() <= 1 + 1e-6
            env.step(actions)
            bonus += env.reward_terms["lift_bonus"]
            if physics == "newton_mjwarp":
                usage += env.sim.physics_manager.buffer_usage().values()
        assert bonus.tolist() == [300, 300]
        assert (env.measure().object_pose[:, 2] > 0.75).all(), "the cube must still be in the hand"
        assert max(usage, default=0) < 0.5
        assert not any(env.fault_counts.values())


def test_an_overflow_is_logged(caplog):
    with simulated(2, *CALM, "physics=newton_mjwarp", "env.sim.physics.solver_cfg.njmax=5") as env:
        place_object(env, (0, -0.1, 0.53))
        extras = idle(env)[4]
    assert extras["log"]["Physics/overflowed"] == 2
    assert "Raise env.sim.physics.solver_cfg.nconmax" in caplog.text
