"""The ANYmal task."""

from math import exp

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from isaaclab_sapg.tasks.anymal.env import reward_terms
from isaaclab_sapg.tasks.anymal.env_cfg import AnymalEnvCfg
from tests.support.sim import idle, place_object, read, simulated


def test_reward_terms():
    velocity, command = torch.tensor([[1.0, 0.5, 0.0], [9, 9, 9]]), torch.tensor([[1.3, 0.1, -0.25]] * 2)
    terms = reward_terms(AnymalEnvCfg(), velocity, command, torch.full((2, 12), 10.0))
    expected = {"linear_tracking": exp(-1), "yaw_tracking": 0.5 * exp(-0.25), "torque": -0.03, "floor": 0}
    assert {name: term[0].item() / 0.02 for name, term in terms.items()} == pytest.approx(expected)
    assert sum(terms.values())[1] == 0


@pytest.mark.integration
def test_observation_actions_ends_and_resets(physics):
    with simulated(64, task="Anymal", physics=physics) as env:
        data, commands = env.robot.data, read(env.command)
        np.testing.assert_allclose(np.abs(commands).max(axis=0), [2, 1, 1], rtol=0.1)
        scales = read(data.joint_pos) / read(data.default_joint_pos)
        assert (scales.min(), scales.max()) == pytest.approx((0.5, 1.5), abs=0.02)

        turn = Rotation.from_euler("xyz", (0.3, -0.2, 1.0))
        place_object(env, (0, 0, 3), turn.as_quat(), (1, 0, 0, 0, 0, 1), name="robot")
        obs = read(env.step(torch.full_like(env.actions, 7.0))[0]["policy"])[0]
        stance, to_base = read(data.default_joint_pos)[0], Rotation.from_quat(read(data.root_link_quat_w)[0]).inv()
        velocity = read(data.root_com_vel_w)[0]
        expected = [
            *(2 * to_base.apply(velocity[:3]), 0.25 * to_base.apply(velocity[3:]), to_base.apply((0, 0, -1))),
            *(commands[0] * (2, 2, 0.25), read(data.joint_pos)[0] - stance, 0.05 * read(data.joint_vel)[0], [1] * 12),
        ]
        np.testing.assert_allclose(obs, np.concatenate(expected), atol=1e-4)
        np.testing.assert_allclose(read(env.robot.actuators.target_command.position)[0], stance + 0.5, atol=1e-6)

        positions = torch.tensor([(0.0, 0.0, 0.085)] + [(0, 0, 3)] * 63)
        place_object(env, positions, (1, 0, 0, 0), (0, 0, -0.5, 0, 0, 0), name="robot")
        env.episode_length_buf[1] = 2499
        _, _, terminated, timed_out, _ = idle(env)
        assert (terminated.nonzero().tolist(), timed_out.nonzero().tolist()) == ([[0]], [[1]])
        assert (read(env.command) != commands).any(axis=1).nonzero()[0].tolist() == [0, 1]
