"""The Kuka task in real Isaac Lab."""

import math

import numpy as np
import pytest
import torch
from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper
from scipy.spatial.transform import Rotation

from isaaclab_sapg import EnsembleRunner, to_ensemble
from tests.support.kuka_facts import POSES, TOTAL_MASS
from tests.support.sim import idle, place_object, place_robot, simulated, turn_arm_away
from tests.support.toy import ppo_cfg

pytestmark = pytest.mark.integration

IN_THE_AIR = (0.0, -0.5, 0.9)


@pytest.fixture(scope="module")
def shared_env():
    with simulated(len(POSES)) as env:
        yield env


@pytest.fixture
def env(shared_env):
    shared_env.reset(seed=0)
    shared_env.push_probability[:] = 0
    return shared_env


def test_hand_points_agree_with_the_public_description(env):
    place_robot(env, [joint_pos for joint_pos, _ in POSES])
    now = env.measure()
    actual = torch.cat((now.palms, now.fingertips), dim=2)[:, 0].cpu().numpy() - (0, 0.8, 0)
    assert np.linalg.norm(actual - [points for _, points in POSES], axis=-1).max() < 1e-3
    assert env.robot.data.body_mass.torch[0].sum().item() == pytest.approx(TOTAL_MASS, abs=1e-3)


def test_observation_layout(env):
    idle(env, 2)
    obs, reward, *_ = idle(env)
    obs, origin = obs["policy"][1].cpu().double().numpy(), env.scene.env_origins[1].cpu().numpy()
    robot, box = env.robot.data, env.object.data

    def read(array):
        return array.torch[1].cpu().double().numpy()

    def corners(position, quaternion):
        signs = np.array([(1, 1, 1), (1, 1, -1), (-1, -1, 1), (-1, -1, -1)])
        return position + Rotation.from_quat(quaternion).apply(signs * 1.5 * 0.025 * scale)

    def at(link, offset):
        pose = read(robot.body_link_pose_w)[env.robot.body_names.index(link)]
        return pose[:3] - origin + Rotation.from_quat(pose[3:]).apply(offset)

    scale, wrist = env.object_scale[1].cpu().numpy(), env.robot.body_names.index("iiwa7_link_7")
    lower, upper = read(robot.joint_pos_limits).T
    palm, goal = at("iiwa7_link_7", (0, -0.02, 0.16)), env.goal_pose[1].cpu().numpy()
    tips = [at(f"{name}_link_3", (0.05, 0.005, 0)) for name in ("index", "middle", "ring")]
    keypoints = corners(read(box.root_link_pos_w) - origin, read(box.root_link_quat_w))
    expected = [
        *(2 * (read(robot.joint_pos) - lower) / (upper - lower) - 1, read(robot.joint_vel), palm),
        *(read(robot.body_link_quat_w)[wrist], read(robot.body_com_vel_w)[wrist]),
        *(read(box.root_link_quat_w), read(box.root_com_vel_w)),
        np.array([*tips, at("thumb_link_3", (0.06, 0.005, 0))]) - palm,
        *(keypoints - palm, keypoints - corners(goal[:3], goal[3:]), scale),
    ]
    assert obs.shape == (117,)
    np.testing.assert_allclose(obs[:108], np.concatenate([x.ravel() for x in expected]).clip(-10, 10), atol=1e-4)
    np.testing.assert_allclose(obs[113:], [0, math.log(1.3), 0, 0.01 * reward[1].item()], atol=1e-6)


def test_actions(env):
    targets = env.joint_targets[:, 0]
    before = targets.clone()
    env.step(torch.full_like(before, 0.6))
    torch.testing.assert_close(targets[:, :7], before[:, :7] + 0.1)
    assert targets[0, 7:9].tolist() == pytest.approx([0.6 * 0.5585, -0.2792 + 0.8 * 2.007], abs=1e-4)
    targets[:, :2] = torch.tensor([0.0, 2.0])
    env.step(torch.full_like(before, 50.0))
    assert targets[0, :2].tolist() == pytest.approx([1 / 6, 2.0944], abs=1e-4)
    env.step(torch.full_like(before, torch.nan))
    assert targets[0, :2].tolist() == pytest.approx([1 / 6, 2.0944], abs=1e-4)


def test_gravity_acts_on_the_object_but_not_on_the_robot(env):
    turn_arm_away(env)
    place_object(env, (0.0, 0.2, 1.2))
    targets, hold = env.joint_targets[:, 0], torch.zeros_like(env.actions)
    lower, upper = env.robot.data.joint_pos_limits.torch.unbind(-1)
    hold[:, 7:] = (2 * (targets - lower) / (upper - lower) - 1)[:, 7:]
    for _ in range(12):
        env.step(hold)
    assert (env.robot.data.joint_pos.torch - targets).abs().max() < 1e-4
    assert env.object.data.root_com_vel_w.torch[:, 2].tolist() == pytest.approx([-9.81 * 0.2] * 4, rel=1e-4)


def test_reaching_the_goal_counts_one_success_and_draws_a_new_goal(env):
    turn_arm_away(env)
    goals = env.goal_pose.clone()
    env.episode_length_buf[:] = 598
    place_object(env, goals[:, :3], goals[:, 3:])
    obs, _, terminated, timed_out, extras = idle(env)
    assert extras["episode_metrics"]["successes"].tolist() == [1] * 4
    assert env.reward_terms["goal"].tolist() == [1000] * 4
    assert not (terminated | timed_out).any()
    assert (env.goal_pose != goals).all()
    torch.testing.assert_close(obs["policy"][:, 108], env.measure().goal_distance)
    assert obs["policy"][0, 114:116].tolist() == pytest.approx([0, math.log(2)])
    assert idle(env)[4]["episode_metrics"]["successes"].tolist() == [1] * 4


def test_a_shortened_first_episode_does_not_count_for_the_curriculum(env):
    env.last_successes[:], env.progress.successes[:], env.episode_length_buf[:] = 7, 1, 598
    assert idle(env)[3].all()
    assert env.last_successes.tolist() == [7] * 4


def test_the_best_checkpoint_has_the_tolerance_at_which_its_successes_were_earned(env, monkeypatch, tmp_path):
    """Within 2 m every step is a success, and within 1 cm none is. The tolerance tightens in the second episode."""
    monkeypatch.setattr(env.cfg.goal, "max_successes", 6)
    monkeypatch.setattr(env.cfg, "episode_length_s", 12 * env.step_dt)
    for key, value in {"factor": 0.001, "interval": 7}.items():
        monkeypatch.setattr(env.curriculum.cfg, key, value)
    before = env.curriculum_state()
    env.load_curriculum_state(before | {"tolerance": 2.0, "steps_since_change": 0, "last_successes": torch.zeros(4)})
    runner = EnsembleRunner(RslRlVecEnvWrapper(env), to_ensemble(ppo_cfg(steps=8), "ppo"), tmp_path, env.device)

    def best_after(iterations):
        runner.learn(iterations)
        best = torch.load(tmp_path / "best.pt", weights_only=True)
        return best["curriculum"]["tolerance"], *best["score"][:2]

    try:
        assert best_after(1) == (2.0, -2.0, 6)
        assert env.curriculum.tolerance == 0.01
        assert best_after(2) == (2.0, -2.0, 6)  # The second episode had one success, at 2 m.
        assert best_after(1) == (0.01, -0.01, 0)
    finally:
        env.load_curriculum_state(before)


def test_episode_ends(env):
    idle(env)
    env.progress.successes[:] = torch.tensor([2, 3, 49, 4])
    env.episode_length_buf[3] = 598
    positions = torch.tensor([(0.5, 0.0, 0.09), (0.0, -2.0, 0.9), env.goal_pose[2, :3].tolist(), IN_THE_AIR])
    place_object(env, positions, env.goal_pose[:, 3:])
    _, _, terminated, timed_out, extras = idle(env)
    assert (terminated.tolist(), timed_out.tolist()) == ([True, True, True, False], [False, False, False, True])
    assert extras["episode_metrics"]["successes"].tolist() == env.last_successes.tolist() == [2, 3, 50, 4]
    assert not env.progress.successes.any()
    env.episode_length_buf[:] = 597
    assert not idle(env)[3].any()


def test_resets_cover_their_ranges(env):
    samples = []
    for _ in range(100):
        env.reset()
        joints = env.robot.data.joint_pos.torch
        assert torch.equal(env.joint_targets[:, 0], joints)
        parts = (
            env.measure().object_pose[:, :3],
            env.goal_pose[:, :3],
            joints[:, :1],
            env.robot.data.joint_vel.torch[:, :1],
        )
        samples.append(torch.cat((*parts, env.push_probability.log10()), dim=1))
    low, high = torch.cat(samples).cpu().aminmax(dim=0)
    expected_low = torch.tensor([-0.1, -0.1, 0.61, -0.4, 0, 0.68, -1.4139 - 0.2967, -0.5, -3])
    expected_high = torch.tensor([0.1, 0.1, 0.65, 0.4, 0.35, 1.05, -1.4139 + 0.2967, 0.5, -1])
    for gap in (low - expected_low, expected_high - high):
        assert ((gap > -1e-4) & (gap < 0.03 * (expected_high - expected_low))).all()


def test_pushes_act_in_the_objects_frame_and_decay(env):
    mass = 400 * env.object_size.prod(dim=1, keepdim=True)
    place_object(env, IN_THE_AIR, Rotation.from_euler("z", 90, degrees=True).as_quat())
    env.push[:] = mass * mass.new_tensor([6.0, 0.0, 0.0])
    idle(env)
    speed = 6 * 0.99 ** (1 / 60 / 0.08) / 60
    np.testing.assert_allclose(env.object.data.root_com_vel_w.torch[:, :2].cpu(), [[0, speed]] * 4, atol=1e-5)

    env.push_probability[:] = 1
    draws = []
    for _ in range(100):
        env._pre_physics_step(torch.zeros_like(env.actions))
        draws.append(env.push / mass)
    assert torch.stack(draws).std(dim=(0, 2)).tolist() == pytest.approx([2] * 4, rel=0.15)


def test_a_tumbling_box_does_not_diverge(env):
    place_object(env, (0.0, -0.5, 1.2), velocity=(0, 0, 0, 150, 120, 90))
    before = env.fault_counts["diverged"].item()
    idle(env, 15)
    assert env.fault_counts["diverged"] == before
    assert env.object.data.root_com_vel_w.torch[:, 3:].norm(dim=1).max() < 90


@pytest.mark.parametrize("fault", ["object", "joint"])
def test_a_diverged_environment_is_reset_and_counted(env, fault):
    before, actions = env.fault_counts["diverged"].item(), torch.zeros_like(env.actions)
    if fault == "object":
        place_object(env, IN_THE_AIR, velocity=torch.tensor([0, 0, torch.nan, 0])[:, None].expand(4, 6))
    else:
        env.robot.write_joint_velocity_to_sim_index(
            velocity=actions.index_fill(0, torch.tensor(2).to(env.device), 1e30)
        )
    obs, rewards, terminated, _, extras = env.step(actions)
    assert terminated.tolist() == [False, False, True, False]
    assert obs["policy"].isfinite().all()
    assert rewards[2] == 0
    obs, rewards, terminated, _, extras = idle(env, 3)
    assert extras["log"]["Physics/diverged"] == before + 1
    assert obs["policy"].isfinite().all()
    assert all(math.isfinite(value) for value in extras["log"].values())
