"""The in-hand tasks."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from isaaclab_sapg.tasks.in_hand.env import reward_terms
from isaaclab_sapg.tasks.in_hand.env_cfg import ShadowHandEnvCfg
from tests.support.sim import idle, place_object, read, simulated


def test_reward_terms():
    distance, angle, actions = torch.tensor([0.02, 0.1]), torch.tensor([0.099, 0.101]), torch.full((2, 20), -0.5)
    terms = reward_terms(ShadowHandEnvCfg(), distance, angle, actions)
    expected = {"distance": [-0.2, -1], "rotation": [1 / 0.199, 1 / 0.201], "action": [-0.001] * 2, "success": [250, 0]}
    assert {name: term.tolist() for name, term in terms.items()} == {k: pytest.approx(v) for k, v in expected.items()}


@pytest.mark.integration
def test_successes_falls_and_time_outs():
    with simulated(4, task="AllegroHand") as env:
        goals = env.goal_pose.clone()
        turn = Rotation.from_quat(read(goals)[:, 3:]) * Rotation.from_euler("z", [[0.09], [0.11], [1], [1]])
        place_object(env, [(0, -0.2, 0.52 + height) for height in (0.2, 0.2, 0.255, 0.2)], turn.as_quat())
        env.episode_length_buf[:] = torch.tensor([10, 598, 10, 599])
        _, _, terminated, timed_out, extras = idle(env)
        assert extras["episode_metrics"]["successes"].tolist() == [1, 0, 0, 0]
        assert (terminated.tolist(), timed_out.tolist()) == ([False, False, True, False], [False, False, False, True])
        assert (env.goal_pose != goals).any(dim=1).tolist() == [True, False, True, True]
        assert env.episode_length_buf[0] == 11, "a success does not restart the clock"


@pytest.mark.integration
def test_the_shadow_hands_observation():
    with simulated(2, task="ShadowHand") as env:
        actions = torch.linspace(-0.5, 0.5, 20, device=env.device).repeat(2, 1)
        for _ in range(25):
            obs = read(env.step(actions)[0]["policy"])[1]
        robot, cube, origin = env.robot.data, env.object.data, np.pad(read(env.scene.env_origins)[1], (0, 4))
        lower, upper = read(robot.joint_pos_limits)[1].T
        goal, pose = read(env.goal_pose)[1], read(cube.root_link_pose_w)[1] - origin
        names = [f"robot0_{finger}distal" for finger in ("ff", "mf", "rf", "lf", "th")]
        tips, sensor = [env.robot.body_names.index(name) for name in names], env.scene["wrenches"]
        wrenches = np.hstack((read(sensor.data.force)[1], read(sensor.data.torque)[1]))
        expected = [
            2 * (read(robot.joint_pos)[1] - lower) / (upper - lower) - 1,
            0.2 * read(robot.joint_vel)[1],
            10 * read(env.robot.actuators.applied_effort)[1],
            *(pose, read(cube.root_com_vel_w)[1] * [1, 1, 1, 0.2, 0.2, 0.2], [0, -0.39, 0.56], goal[3:]),
            (Rotation.from_quat(pose[3:]) * Rotation.from_quat(goal[3:]).inv()).as_quat(),
            np.hstack((read(robot.body_link_pose_w)[1, tips] - origin, read(robot.body_com_vel_w)[1, tips])),
            10 * wrenches[[sensor.body_names.index(name) for name in names]],
            read(actions)[1],
        ]
        np.testing.assert_allclose(obs, np.concatenate([np.ravel(x) for x in expected]).clip(-5, 5), atol=1e-4)
        assert np.abs(obs[161:191]).max() > 0.1
