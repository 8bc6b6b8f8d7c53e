"""The humanoid tasks."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from tensordict import TensorDict

from isaaclab_sapg.assets.humanoid import HUMANOID
from isaaclab_sapg.assets.kinematics import touches_itself
from isaaclab_sapg.tasks.humanoid.env_cfg import HumanoidEnvCfg, HumanoidRunEnvCfg
from isaaclab_sapg.tasks.humanoid.rewards import Stride, humanoid_terms, run_reward
from isaaclab_sapg.tasks.humanoid.symmetry import mirror
from tests.support.sim import idle, place_object, place_robot, read, simulated


def test_humanoid_terms():
    now = Stride(
        speed=torch.tensor([3.0, -1.0, 3.0]),
        upright=torch.tensor([0.931, 0.929, 1.0]),
        heading=torch.tensor([0.9, -0.4, 1.0]),
        actions=torch.tensor([[1.0, -0.5]] * 3),
        joint_pos=torch.tensor([[0.97, -0.99], [1.0, 0.0], [1.0, 1.0]]),
        joint_vel=torch.tensor([[10.0, 20.0]] * 3),
        fell=torch.tensor([False, False, True]),
    )
    terms = humanoid_terms(HumanoidEnvCfg(), now, gears=torch.tensor([135.0, 45.0]))
    expected = {
        "progress": [3, -1, 0],
        "alive": [2, 2, 0],
        "upright": [0.1, 0, 0],
        "heading": [0.5, -0.25, 0],
        "action": [-0.0125, -0.0125, 0],
        "power": [-0.05 * (1 + 1 / 3)] * 2 + [0],
        "joint_limits": [-0.25 / 3 / 2, -0.25, 0],
        "fall": [0, 0, -1],
    }
    assert {k: v.tolist() for k, v in terms.items()} == {k: pytest.approx(v, rel=1e-4) for k, v in expected.items()}


@pytest.mark.parametrize(
    ("head", "upright", "speed", "action", "expected"),
    [
        (1.5, 0.95, 12.0, 0.0, 1.0),
        (1.05, 1.0, 10.0, 0.0, 0.1),
        (0.7, 1.0, 10.0, 0.0, 1e-4),
        (1.4, -0.05, 10.0, 0.0, 0.5),
        (1.4, 1.0, 10.0, 0.5, 0.95),
        (1.4, 1.0, 4.0, 0.0, 0.5),
    ],
)
def test_run_reward(head, upright, speed, action, expected):
    values = (torch.tensor([x]) for x in (head, upright, speed, [action] * 21))
    assert run_reward(HumanoidRunEnvCfg(), *values).item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.integration
def test_humanoid_in_simulation(physics):
    with simulated(3, task="Humanoid", physics=physics) as env:
        leg, arm = [45, 45, 135, 90, 22.5, 22.5], [67.5, 67.5, 45]
        assert env.gears.tolist() == [67.5] * 3 + leg * 2 + arm * 2
        place_robot(env, torch.zeros(21))
        turns = Rotation.from_euler("xyz", [(0.2, 0, 0.5), (0, np.pi, 0), (0, np.pi, 0)]).as_quat()
        place_object(env, [(0, 0, 3), (0, 0, 0.81), (0, 0, 0.79)], turns, (2, 1, 0, 0, 0, 0), name="robot")
        obs, rewards, terminated, _, _ = idle(env)
        assert (terminated.tolist(), rewards[2].item()) == ([False, False, True], -1)
        assert env.reward_terms["progress"][0].item() == pytest.approx(2, abs=0.01)
        assert read(obs["policy"])[0, 7:12] == pytest.approx([0.5, 0.2, -0.5, np.cos(0.2), np.cos(0.5)], abs=2e-3)
        assert not obs["policy"][2, 54:].any(), "no force or action of the last episode shows in the next"
        env.step(torch.eye(21, device=env.device)[[6, 6, 6]] * -0.5)
        assert read(env.robot.actuators.applied_effort)[0, 6] == pytest.approx(-45, abs=2)


@pytest.mark.integration
def test_mirrored_actions_lead_to_mirrored_observations(physics):
    with simulated(2, task="Humanoid", physics=physics) as env:
        place_robot(env, torch.zeros(21))
        largest = 0
        for actions in 0.3 * torch.randn(24, 1, 21, generator=torch.Generator().manual_seed(0)).to(env.device):
            obs = TensorDict(env.step(mirror(env, actions=actions)[1])[0], [2])
            torch.testing.assert_close(mirror(env, obs[:1])[0]["policy"], obs["policy"], atol=0.01, rtol=0)
            largest = obs["policy"].abs().amax(0).clamp(min=largest)
        assert largest.min() > 0.01, "a wrong sign would show in every entry"


@pytest.mark.integration
def test_humanoid_run_in_simulation():
    with simulated(32, task="HumanoidRun") as env:
        poses = read(env.robot.data.joint_pos)
        assert not touches_itself(HUMANOID, poses).any()
        assert poses.std(axis=0).min() > 0.2
        assert read(env.robot.data.projected_gravity_b).std(axis=0).min() > 0.4
        place_robot(env, torch.zeros(21))
        place_object(env, (0, 0, 3), Rotation.from_euler("z", 1).as_quat(), (3, 4, 0, 0, 0, 0), name="robot")
        obs, rewards, *_ = idle(env)
        obs = read(obs["policy"])[0]
        assert rewards[0].item() == pytest.approx(3.5 / 6, abs=1e-3)
        assert obs[21:25] == pytest.approx([3.19, 0.36, 0.17, 0.06], abs=0.01)
        assert obs[34:43] == pytest.approx([0, 0, 1, 3, 4, -0.245, 3, 4, -0.245], abs=0.01)
        place_object(env, (0, 0, 0.2), Rotation.from_euler("y", 1.57).as_quat(), name="robot")
        assert not idle(env, 10)[2].any()


@pytest.mark.parametrize(
    ("groups", "actions"), [({"policy": 109}, 21), ({"policy": 108, "privileged": 3}, 21), ({"policy": 108}, 22)]
)
def test_the_symmetry_refuses_a_changed_task(groups, actions):
    obs = TensorDict({name: torch.zeros(2, size) for name, size in groups.items()}, [2])
    with pytest.raises(ValueError, match="symmetry_cfg=none"):
        mirror(None, obs, torch.zeros(2, actions))
