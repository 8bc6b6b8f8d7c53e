"""The Franka tasks: rules against values worked out by hand, and scripted successes."""

from math import tanh

import numpy as np
import pytest
import torch
from isaaclab_tasks.utils import resolve_task_config

from isaaclab_sapg.tasks.franka.rules import Layout, push_rule, stack_rule
from tests.support.sim import idle, read, simulated

TOP = 1.025


def score(task, cube, target=(0.0, 0.0, TOP + 0.035), grip=0.1, steps_left=100):
    """The grip point is `grip` above the cube, and the fingertips 0.03 and 0.05 beside it."""
    cfg, _ = resolve_task_config(f"Isaac-SAPG-Franka{task}", None, overrides=[])
    cube = torch.tensor([cube])
    now = Layout(cube, torch.tensor([target]), cube + torch.tensor([[(0, 0, grip), (0.03, 0, 0), (0, 0.05, 0)]]))
    terms, succeeded, ended = (
        stack_rule(cfg, now) if task == "Stack" else push_rule(cfg, now, torch.tensor([steps_left]))
    )
    return pytest.approx({k: v.item() for k, v in terms.items() if v.item()}, rel=1e-3), succeeded.item(), ended.item()


def test_stack_rewards():
    assert score("Stack", (0.2, 0, TOP + 0.089)) == ({"reach": 0.1 * (1 - tanh(0.6))}, False, False)
    far, near = 1 - tanh(1.0), 1 - tanh(0.3)
    assert score("Stack", (0.1, 0, TOP + 0.095))[0] == {"reach": 0.1 * (1 - tanh(0.6)), "lift": 1.5, "align": 2 * far}
    assert score("Stack", (0, 0.03, TOP + 0.095))[0] == {"reach": 0.1 * near, "lift": 1.5, "align": 2 * near}


def test_stacking_needs_place_height_and_release():
    assert score("Stack", (0.019, 0, TOP + 0.114), grip=0.041) == ({"stack": 16}, True, True)
    for cube, grip in (((0.021, 0, TOP + 0.095), 0.1), ((0, 0, TOP + 0.116), 0.1), ((0, 0, TOP + 0.095), 0.039)):
        assert score("Stack", cube, grip=grip)[1:] == (False, False)


def test_push_rewards():
    closeness = 1 - tanh(0.5)
    assert score("Push", (0.03, 0.04, TOP + 0.025)) == ({"closeness": 2 * closeness}, False, False)
    assert score("Push", (0.0049, 0, TOP + 0.025)) == ({"success": 400}, True, True)
    assert score("Push", (0.0051, 0, TOP + 0.025))[1:] == (False, False)
    assert score("Push", (0.05, 0, TOP + 0.091)) == ({"failure": 5 * (closeness - 1)}, False, True)
    assert score("Push", (0.05, 0, TOP + 0.025), steps_left=0) == ({"failure": 5 * (closeness - 1)}, False, False)


@pytest.mark.integration
def test_controller_observation_and_resets(physics):
    with simulated(64, task="FrankaStack", physics=physics) as env:
        now = env.measure()
        assert (now.cube - now.target)[:, :2].norm(dim=1).min() >= 0.17 - 1e-5
        assert 0.22 < torch.cat((now.cube, now.target))[:, :2].abs().max() <= 0.25 + 1e-5
        for _ in range(5):
            obs = env.step(torch.rand_like(env.actions) - 0.3)[0]["policy"]
        data, now = env.robot.data, env.measure()
        parts = (env.object.data.root_link_quat_w, now.cube, now.target - now.cube, now.hand[:, 0])
        np.testing.assert_allclose(read(obs)[:, :13], np.hstack([read(part) for part in parts]), atol=1e-6)
        np.testing.assert_allclose(read(obs)[:, 17:], read(data.joint_pos)[:, 7:])

        offset = torch.tensor([0.05, -0.02, 0.1, 0.3, 0.0, -0.5], device=env.device)
        jacobian, mass = read(data.body_link_jacobian_w)[0, env.hand_link - 1, :, :7], read(data.mass_matrix)[0, :7, :7]
        q, q0, speed = (read(x)[0, :7] for x in (data.joint_pos, data.default_joint_pos, data.joint_vel))
        np.testing.assert_allclose(jacobian @ speed, read(data.body_link_vel_w)[0, env.hand_link], atol=0.02)
        task_mass = np.linalg.inv(jacobian @ np.linalg.inv(mass) @ jacobian.T)
        expected = (
            jacobian.T @ task_mass @ (150 * read(offset) - 2 * 150**0.5 * read(data.body_link_vel_w)[0, env.hand_link])
        )
        null_space = np.eye(7) - jacobian.T @ task_mass @ jacobian @ np.linalg.inv(mass)
        expected += null_space @ mass @ (10 * (q0 - q) - 2 * 10**0.5 * speed)
        np.testing.assert_allclose(read(env.control_torques(offset.repeat(64, 1)))[0], expected, atol=1e-2)

        env.episode_length_buf[:] = 299
        assert idle(env)[3].all()
