"""What sets the other Kuka tasks apart from Reorient, in real Isaac Lab."""

import numpy as np
import pytest
import torch

from tests.support.grasp import CUBE, grasp_actions
from tests.support.sim import CALM, idle, place_object, read, simulated, turn_arm_away

pytestmark = pytest.mark.integration

CUBES = (*CALM, "env.object_families=['cube']")


def test_a_script_scores_in_regrasp_and_the_object_is_put_back(physics):
    with simulated(2, *CUBES, task="Regrasp", physics=physics) as env:
        place_object(env, CUBE)
        env.goal_pose[:, :3] = torch.tensor([0.0, 0.0, 0.84])
        paid = 0
        for actions in grasp_actions(env, hold=40):
            obs = env.step(actions)[0]["policy"]
            paid += env.reward_terms["goal"][0].item()
            if env.progress.successes[0]:
                break
        assert paid == pytest.approx(1000)
        assert env.episode_length_buf[0] == 0
        assert read(env.measure().object_pose)[0, :3] == pytest.approx([0, 0, 0.63], abs=0.101)
        assert read(obs)[0, 95] == 0, "the lifted flag"
        np.testing.assert_allclose(read(obs)[0, 91:95], read(env.measure().finger_distances)[0], atol=1e-6)


def test_an_object_released_over_the_bucket_counts_and_stays_in(physics):
    with simulated(8, *CUBES, task="Throw", physics=physics) as env:
        turn_arm_away(env)
        env.cfg.goal.steps_per_success, env.cfg.fall_height = 1000, -1.0
        goals = env.goal_pose[:, :3].clone()
        np.testing.assert_allclose(
            read(env.bucket.data.root_link_pos_w) - read(env.scene.env_origins), read(goals) - (0, 0, 0.05), atol=1e-5
        )
        assert sorted(goals[:, 0].sign().unique().tolist()) == [-1, 1]
        assert ((goals[:, 0].abs() - 0.7).abs() <= 0.2).all()
        place_object(env, goals + goals.new_tensor([0, 0, 0.3]), velocity=(0.3, 0.2, 0, 0, 0, 0))
        idle(env, 60)
        resting = read(env.measure().object_pose)[:, :3] - read(goals)
        np.testing.assert_allclose(resting[:, 2], -0.05 + 0.015 + 0.025, atol=2e-3)
        assert np.linalg.norm(resting[:, :2], axis=1).max() < 0.11

        env.cfg.goal.steps_per_success = 5
        env.progress.steps_near_goal.zero_()
        assert [idle(env)[4]["episode_metrics"]["successes"].sum().item() for _ in range(5)] == [0, 0, 0, 0, 8]
        assert (env.goal_pose[:, :3] != goals).any(dim=1).all()
        np.testing.assert_allclose(
            read(env.bucket.data.root_link_pos_w)[:, 2], read(env.goal_pose)[:, 2] - 0.05, atol=1e-5
        )


def test_the_obstacle_blocks_an_object_except_through_its_slot(physics):
    with simulated(3, *CUBES, task="TwoArm-Reorient-Obstacle", physics=physics) as env:
        place_object(env, [(-0.15, 0, height) for height in (0.7, 0.92, 1.3)], velocity=(2.5, 0, 0, 0, 0, 0))
        idle(env, 8)
        assert (env.measure().object_pose[:, 0] > 0).tolist() == [False, True, False]


def test_two_arms():
    with simulated(64, *CALM, task="TwoArm-Regrasp") as env:
        now = env.measure()
        palms = read(now.palms)[0, :, 0]
        assert palms[0, 0] < -0.3
        np.testing.assert_allclose(palms[1], palms[0] * (-1, -1, 1), atol=1e-4)
        objects, goals = read(now.object_pose)[:, 0], read(env.goal_pose)[:, 0]
        assert np.abs(np.abs(objects) - 0.35).max() <= 0.1 + 1e-5
        assert np.abs(np.abs(goals) - 0.75).max() <= 0.2
        assert len(set(zip(objects > 0, goals > 0, strict=True))) == 4

        actions = torch.zeros_like(env.actions)
        actions[:, 23] = 0.5
        obs, now = read(env.step(actions)[0]["policy"]), env.measure()
        assert read(env.joint_targets)[0, :, 0] == pytest.approx([0, 0.5 * 2.967], abs=1e-3)
        np.testing.assert_allclose(obs[:, 69:92], read(env.robots[1].data.joint_vel).clip(-10, 10))
        np.testing.assert_allclose(obs[:, 92:98], read(now.palms).reshape(64, 6))
        np.testing.assert_allclose(obs[:, 140:152], read(now.fingertips[:, 1] - now.palms[:, 1]).reshape(64, 12))
        np.testing.assert_allclose(obs[:, 155:158], read(now.object_pose[:, :3] - now.palms[:, 1, 0]), atol=1e-6)
        np.testing.assert_allclose(obs[:, 161:164], read(env.object_scale))
