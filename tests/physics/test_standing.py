"""Robots at rest, on every backend."""

import numpy as np
import pytest
import torch
from isaaclab.utils.math import scale_transform

from tests.support.sim import idle, place_object, place_robot, read, simulated

pytestmark = pytest.mark.integration

PLAIN_A1 = [
    "env.scene.terrain.terrain_generator.roughness_range=(0.0,0.0)",
    "env.randomization.added_mass_range=(0.0,0.0)",
    "env.randomization.com_offset=0.0",
    "env.randomization.gain_range=(1.0,1.0)",
    "env.randomization.friction_range=(1.0,1.0)",
]
# A humanoid has no servos, so its joints' springs are stiffened. It then stands for about a second.
STATUE = ["env.scene.robot.actuators.springs.stiffness=400.0", "env.scene.robot.actuators.springs.damping=20.0"]


@pytest.mark.backends("physx")
@pytest.mark.parametrize(
    ("task", "overrides", "drop", "steps", "height"),
    [("Anymal", [], 0.57, 80, 0.503), ("Parkour", PLAIN_A1, 0.33, 80, 0.275), ("Humanoid", STATUE, 1.29, 30, 1.281)],
)
def test_legged_robots_stand_at_one_height(task, overrides, drop, steps, height, physics):
    """Each backend is within 1 cm of the same figure, so any two are within 2 cm of each other."""
    with simulated(2, *overrides, task=task, physics=physics) as env:
        place_object(env, (0, 0, drop), name="robot")
        place_robot(env, env.robot.data.default_joint_pos.torch)
        idle(env, steps)
        assert env.episode_length_buf.tolist() == [steps, steps]
        np.testing.assert_allclose(read(env.robot.data.root_link_pos_w)[:, 2], height, atol=0.01)


@pytest.mark.backends("physx")
@pytest.mark.parametrize("task", ["ShadowHand", "AllegroHand"])
def test_an_open_hand_holds_the_cube_at_rest(task, physics):
    with simulated(2, task=task, physics=physics) as env:
        pose = env.robot.data.default_joint_pos.torch.clone()
        hold = scale_transform(pose, *env.robot.data.joint_pos_limits.torch.unbind(-1))[:, env._motors]
        place_robot(env, pose)
        place_object(env, env.cfg.scene.object.init_state.pos)
        for _ in range(90):
            assert not env.step(hold)[2].any()
        assert env.object.data.root_com_lin_vel_w.torch.norm(dim=1).max() < 0.005
        assert (env.reward_terms["distance"] > -10 * 0.05).all()


@pytest.mark.backends("physx")
def test_the_shadow_hands_last_joints_follow_their_tendons(physics):
    with simulated(1, task="ShadowHand", physics=physics) as env:
        place_robot(env, torch.zeros(24))
        actions = -torch.ones_like(env.actions)
        actions[:, 4] = 0  # FFJ1
        for _ in range(45):
            place_object(env, (0.15, -0.39, 0.6))
            env.step(actions)
        middle, last = read(env.robot.data.joint_pos)[0, 4:6]
        assert (middle, last) == pytest.approx((0.785, 0.785 * 8.05 / 7.05), abs=0.04)
