"""The parkour task in real Isaac Lab."""

import copy

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from isaaclab_sapg.algorithms.learner import assign_envs
from tests.support.sim import idle, place_object, place_robot, read, simulated

pytestmark = pytest.mark.integration

HIGH = 2.5


@pytest.fixture(scope="module")
def shared_env(physics):
    with simulated(5, task="Parkour", physics=physics) as env:
        yield env


@pytest.fixture
def env(shared_env):
    shared_env.load_curriculum_state({"levels": torch.ones(5, dtype=torch.long)})
    return shared_env


def hover(env, position, turn=(0, 0, 0)):
    place_object(env, position, Rotation.from_euler("xyz", turn).as_quat(), name="robot")
    place_robot(env, env.robot.data.default_joint_pos.torch)
    return idle(env)


def test_levels_follow_the_distance_covered(env):
    env.terrain.terrain_levels[3:] = torch.tensor([0, 2])
    env.reset()
    idle(env)
    env.commanded_speed[:] = 0.5
    env.episode_length_buf[:] = 999
    _, _, _, timed_out, extras = hover(env, [(x, 0, HIGH) for x in (8.1, 7.9, 3.9, 0.0, 4.1)])
    assert timed_out.all()
    assert extras["fitness"].tolist() == pytest.approx([0.81, 0.79, 0.39, 0, 0.41], abs=1e-3)
    assert extras["episode_metrics"]["level"].tolist() == [2, 1, 0, 0, 2], (
        "a policy's score is the level that it earned"
    )
    assert env.curriculum_state()["levels"].tolist() == [2, 1, 0, 0, 2]
    assert read(env.robot.data.root_link_pos_w)[:, 0] == pytest.approx([10, -8, -26, -26, 10], abs=1e-4)


def test_levels_do_not_move_at_the_first_reset_or_after_a_shortened_first_episode(env):
    env.reset()
    env.episode_length_buf[:] = 999
    assert idle(env)[3].all()
    assert env.terrain.terrain_levels.tolist() == [1] * 5


def test_saved_levels_keep_their_kind_of_tile_with_fewer_environments(env):
    env.load_curriculum_state({"levels": torch.tensor([2, 2, 0, 0, 1, 1, 9, 9, 0, 0])})
    assert env.terrain.terrain_levels.tolist() == [2, 0, 1, 2, 0]


def test_waypoints_pass_after_a_tenth_of_a_second_and_the_last_is_a_time_out(env):
    env.waypoint[4] = 7
    spots = read(env._waypoints()[:, 0] - env.scene.env_origins[:, :2])
    spots[:2, 1] += 0.19, 0.21
    for _ in range(5):
        hover(env, np.pad(spots, ((0, 0), (0, 1)), constant_values=HIGH))
    assert env.waypoint.tolist() == [0, 0, 0, 0, 7]
    timed_out = hover(env, np.pad(spots, ((0, 0), (0, 1)), constant_values=HIGH))[3]
    assert env.waypoint.tolist() == [1, 0, 1, 1, 0]
    assert timed_out.tolist() == [False] * 4 + [True]


def test_falls(env):
    positions = [(0, 0, HIGH)] * 3 + [(0, 100, -0.22), (0, 100, -0.26)]
    turns = [(1.55, 0, 0), (1.45, 0, 0), (0, -1.55, 0), (0, 0, 0), (0, 0, 0)]
    assert hover(env, positions, turns)[2].tolist() == [True, False, True, False, True]


def test_observation(env):
    first = read(env.reset()[0]["policy"])
    without_headings = first[:, :53] * ~np.isin(np.arange(53), (6, 7))
    np.testing.assert_array_equal(first[:, 223:], np.tile(without_headings, 10))
    env.common_step_counter = 4
    obs = read(hover(env, (1.4, 0.1, 0.9), (0.1, 0, 0.5))[0]["policy"])
    data = env.robot.data
    position, heading = read(data.root_link_pos_w), read(data.heading_w)
    offsets = read(env._waypoints()) - position[:, None, :2]
    np.testing.assert_allclose(obs[:, 6:8], np.arctan2(offsets[..., 1], offsets[..., 0]) - heading[:, None], atol=1e-4)
    np.testing.assert_allclose(obs[:, 3], 0.1, atol=0.1)
    np.testing.assert_allclose(obs[:, 10:13], [[v, i != 2, i == 2] for i, v in enumerate(read(env.commanded_speed))])
    grid = [(x, y, 0) for x in np.linspace(-0.45, 1.2, 12) for y in np.linspace(-0.75, 0.75, 11)]
    points = position[3] + Rotation.from_euler("z", heading[3]).apply(grid)
    ground = read(env.course.height_at(torch.tensor(points, device=env.device).float()))
    assert np.ptp(ground) > 0.25
    np.testing.assert_allclose(obs[3, 53:185], position[3, 2] - 0.3 - ground, atol=1e-4)

    np.testing.assert_allclose(obs[:, 194], read(data.body_mass)[:, 0] - 4.714, atol=1e-4)
    np.testing.assert_allclose(
        obs[:, 195:198], read(data.body_com_pos_b)[:, 0] - (0.012728, 0.002186, 0.000515), atol=1e-5
    )
    np.testing.assert_allclose(obs[:, 199:211], read(data.joint_stiffness) / 40 - 1, atol=1e-5)
    np.testing.assert_allclose(obs[:, 211:223], read(data.joint_damping) - 1, atol=1e-5)

    drawn = np.hstack((obs[:, 194:198], obs[:, 199:223]))
    assert (np.ptp(drawn, axis=0) > 0.01).all()
    assert np.ptp(read(data.body_mass)[:, 1:], axis=0).max() == 0

    later = read(idle(env)[0]["policy"])
    np.testing.assert_array_equal(later[:, 53:185], obs[:, 53:185])
    np.testing.assert_array_equal(later[:, -45:], obs[:, 8:53])
    np.testing.assert_array_equal(later[:, 223:-53], obs[:, 276:])
    np.testing.assert_array_equal(read(env._get_observations()["policy"]), later)


def test_pushes_and_new_commands_come_on_time(env):
    speeds = env.commanded_speed.clone()
    env.common_step_counter, env.episode_length_buf[0] = 399, 299
    place_object(env, (0, 0, HIGH), velocity=(5, 5, 0, 0, 0, 0), name="robot")
    idle(env)
    assert env.robot.data.root_com_vel_w.torch[:, :2].abs().max() < 1.5
    assert (env.commanded_speed != speeds).tolist() == [True, False, False, False, False]


def test_every_policy_meets_every_kind_of_tile_as_isaac_lab_deals_them(env):
    terrain = copy.copy(env.scene.terrain)
    terrain._compute_env_origins_curriculum(24_576, terrain.terrain_origins)
    kinds = terrain.terrain_types.cpu() // env.course.cfg.columns_per_kind
    counts = torch.bincount(5 * assign_envs(24_576, 64, terrain.terrain_types) + kinds, minlength=5 * 64).float()
    assert (counts - 24_576 / 64 / 5).abs().max() < 1
