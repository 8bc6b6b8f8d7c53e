"""The toy tasks, against Gymnasium's and with scripted policies."""

import math

import numpy as np
import pytest
import torch
from gymnasium.envs.classic_control import Continuous_MountainCarEnv, PendulumEnv

from isaaclab_sapg.envs.toy import arms, classic
from isaaclab_sapg.envs.toy.experiment import TOY_TASKS


def noise(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(0)) * 2 - 1


def first_returns(env, policy):
    returns, is_running = torch.zeros(env.num_envs), torch.ones(env.num_envs, dtype=torch.bool)
    while is_running.any():
        _, rewards, dones, _ = env.step(policy(env.state))
        returns, is_running = returns + rewards * is_running, is_running & (dones == 0)
    return returns


@pytest.mark.parametrize("name", TOY_TASKS)
def test_episodes_are_seeded_and_time_out_one_by_one(name):
    first, second = (TOY_TASKS[name].cls(3, seed=1) for _ in range(2))
    first.episode_length_buf[1] = first.max_episode_length - 1
    actions = noise(3, first.num_actions)
    (ours, _, dones, extras), (theirs, *_) = first.step(actions), second.step(actions)
    assert dones.tolist() == extras["time_outs"].tolist() == [0, 1, 0]
    assert first.episode_length_buf.tolist() == [1, 0, 1]
    assert (ours["policy"] == theirs["policy"]).all(1).tolist() == [True, False, True]


def test_the_pendulum_is_gymnasiums():
    env, theirs = classic.Pendulum(1, 0), PendulumEnv()
    theirs.state = np.array([env.state["angle"].item(), env.state["speed"].item()])
    for action in noise(30, 1, 1):
        (obs, reward, *_), (expected, their_reward, *_) = env.step(action), theirs.step(2 * action[0].numpy())
        np.testing.assert_allclose(obs["policy"][0], expected, atol=1e-3)
        assert 100 * reward.item() == pytest.approx(their_reward, abs=1e-3)


def test_the_car_is_gymnasiums_and_rocking_takes_it_to_the_summit():
    env, theirs = classic.MountainCar(1, 0), Continuous_MountainCarEnv()
    theirs.state, done = np.array([env.state["position"].item(), 0.0]), False
    while not done:
        assert env.state["position"].item() == pytest.approx(theirs.state[0], abs=1e-3)
        action = torch.where(env.state["speed"] < 0, -1.0, 1.0)
        _, reward, done, extras = env.step(action[:, None])
        has_arrived = [theirs.step(action.numpy())[2] for _ in range(2)][-1]
    assert has_arrived
    assert not extras["time_outs"]
    assert reward.item() == pytest.approx(9.98)


def test_only_a_steady_upright_pole_pays():
    env = classic.SwingUp(4, 0)
    env.state = {key: torch.zeros(4) for key in env.state}
    env.state["angle"][1], env.state["x"][2], env.state["spin"][3] = math.pi, 2.0, 1.5
    assert env.step(torch.zeros(4, 1))[1].tolist() == pytest.approx([0.1, 0, 0, 0])


def test_the_way_around_the_trap_pays_three_times_as_much():
    def around(state):
        x, y = state["position"].unbind(1)
        return torch.column_stack(((x < 0.5) | (y > 1.5), y < 1.5)).float()

    straight = first_returns(classic.Trap(8, 0), lambda state: torch.tensor([[1.0, 0.0]] * 8))
    assert straight.tolist() == pytest.approx([2.5] * 8, abs=0.15)
    assert first_returns(classic.Trap(8, 0), around).min() > 7.5


def towards(state, point):
    """Return joint speeds that move the hand there, by the transpose of its Jacobian."""
    joints = state["joints"].clone().requires_grad_()
    (slope,) = torch.autograd.grad((arms.hand_of(joints) - point).norm(dim=1).sum(), joints)
    speed = (4 * arms.distance(state["hand"], point)).clamp(max=1)
    return -torch.nn.functional.normalize(slope, p=math.inf) * speed[:, None]


def test_reaching_pays():
    idle = first_returns(arms.Reacher(16, 0), lambda state: torch.zeros(16, 8))
    assert (first_returns(arms.Reacher(16, 0), lambda state: towards(state, state["target"])) - idle).mean() > 2


def test_a_ball_is_carried_only_by_a_hand_that_closes_on_it():
    def carry(state, is_always_closed):
        grips = state["is_held"] | (arms.distance(state["hand"], state["ball"]) < 0.08) | is_always_closed
        point = torch.where(state["is_held"][:, None], state["goal"], state["ball"])
        return torch.column_stack((towards(state, point), *[torch.where(grips, 1.0, -0.2)] * 3))

    assert first_returns(arms.Regrasp(16, 0), lambda state: carry(state, False)).mean() > 3
    assert first_returns(arms.Regrasp(16, 0), lambda state: carry(state, True)).max() < 1.2


def test_the_bucket_is_out_of_reach_and_a_ball_that_flies_into_it_counts():
    env = arms.Throw(64, 0)
    assert env.state["goal"].norm(dim=1).min() > 1 + 0.1 + 0.2  # The arm, the grasp and the bucket's radius.
    env.state["ball"] = env.state["goal"] + torch.tensor([0.25, 0.05])
    env.state["velocity"] = torch.tensor([[-3.0, 0.0], [0.0, 0.0]]).repeat(32, 1)
    assert env.step(torch.zeros(64, 8))[1].tolist() == [2, 0] * 32
