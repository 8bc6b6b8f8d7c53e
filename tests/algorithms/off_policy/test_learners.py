"""SAC, PQL, FlashSAC and CEM-RL under the runner."""

import random

import numpy as np
import onnxruntime
import pytest
import torch

from isaaclab_sapg import EnsembleRunner, to_ensemble
from isaaclab_sapg.core.validation import InputError, NonFiniteError
from tests.support.learners import OFF_POLICY, off_policy_cfg, off_policy_runner
from tests.support.second_device import DEVICE, second_device
from tests.support.toy import ScriptedEnv, ToyEnv, WindowEnv, action_error, plain, ppo_cfg
from tests.support.traffic import Traffic


@pytest.mark.parametrize("algo", OFF_POLICY)
def test_it_finds_the_best_action(algo):
    keys = {"gamma": 0.0, "n_steps": 1, "learning_rate": 1e-2, "batch_size": 64}
    keys |= {"cem": {"generation_steps": 8, "critic_updates": 8, "actor_updates": 8}} if algo == "cem_rl" else {}
    keys |= {"entropy": {"initial_temperature": 0.05}} if algo == "sac" else {}
    runner = off_policy_runner(algo, **keys)
    before = action_error(runner.get_inference_policy())
    runner.learn(30)
    assert action_error(runner.get_inference_policy()) < min(0.15, before / 3)


class EndlessEnv(ToyEnv):
    """Pays 1 in each step, and only ever times out. The first observation of an episode says that it is one."""

    def __init__(self):
        super().__init__(length=2, fall_rate=0.0)

    def step(self, actions):
        obs, _, dones, extras = super().step(actions)
        extras["final_obs"] = obs.clone()
        extras["final_obs"]["policy"][:, 2] = 0.25
        return obs, torch.ones(self.num_envs), dones, extras


def test_the_critics_look_past_a_time_out():
    runner = off_policy_runner("pql", EndlessEnv(), gamma=0.75, tau=0.5, learning_rate=1e-2)
    runner.learn(25)
    replay, critics = runner.alg.replay, runner.alg.critics
    assert (replay.next_obs[0][replay.ended][:, 2] == 0.25).all()
    values = critics.online[0](critics.inputs(replay.obs[0][0], replay.actions[0]))
    assert values.mean().item() == pytest.approx(4, abs=0.3), "1 / (1 - gamma), where ending there would give under 2"


@pytest.mark.parametrize("algo", OFF_POLICY)
def test_a_killed_run_ends_as_an_unbroken_one(algo, tmp_path):
    def train(name, seed, crash_at=None):
        random.seed(seed)
        np.random.seed(seed)
        runner = off_policy_runner(algo, WindowEnv(crash_at), tmp_path / name, seed, privileged=True)
        runner.cfg["save_interval"] = 3
        runner.learn(8 - runner.resume())
        return plain(runner.alg.save()), plain(runner.alg.replay.state_dict())

    with pytest.raises(ZeroDivisionError):
        train("broken", 0, crash_at=5 * 8 + 3)
    assert [path.name for path in (tmp_path / "broken").glob("replay_*")] == ["replay_3.pt"]
    assert train("broken", 77) == train("whole", 0)


def test_a_run_goes_on_without_its_replay_file(tmp_path, capsys):
    off_policy_runner("sac", log_dir=tmp_path).learn(2)
    (tmp_path / "replay_1.pt").write_text("cut")
    runner = off_policy_runner("sac", log_dir=tmp_path)
    runner.learn(3 - runner.resume())
    assert "fills a new replay buffer" in capsys.readouterr().out
    assert runner.alg.replay.count == 8


@pytest.mark.integration
@pytest.mark.parametrize("algo", ["flash_sac", "cem_rl"])
def test_the_exports_act_as_the_policy_does(algo, tmp_path):
    runner = off_policy_runner(algo)
    runner.learn(2)
    last, obs = runner.alg.num_policies - 1, runner.env.get_observations()[:1].clone()
    runner.export_policy_to_jit(str(tmp_path), policy_id=last)
    runner.export_policy_to_onnx(str(tmp_path), policy_id=last)
    expected = runner.get_inference_policy(policy_id=last)(obs).detach()
    torch.testing.assert_close(torch.jit.load(tmp_path / "policy.pt")(obs["policy"]), expected)
    (onnx,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, {"obs": obs["policy"].numpy()})
    np.testing.assert_allclose(onnx, expected, atol=1e-5)


@pytest.mark.parametrize("algo", OFF_POLICY[:3])
def test_no_step_or_update_waits_for_the_device(algo):
    runner = off_policy_runner(algo)
    runner.learn(2)
    alg, obs = runner.alg, runner.env.get_observations()
    outcome = runner.env.step(torch.zeros(24, 2))
    with Traffic() as traffic:
        alg.act(obs)
        alg.process_env_step(*outcome)
        assert list(alg.gradient_steps())
        assert traffic.take()[:2] == ([], [])


@pytest.mark.integration
@pytest.mark.parametrize("algo", OFF_POLICY[1:])
def test_every_tensor_is_on_the_training_device(algo, tmp_path, monkeypatch):
    monkeypatch.setattr("isaaclab_sapg.algorithms.off_policy.algorithm.capacity", lambda device: 10**9)
    with second_device():
        off_policy_runner(algo, ToyEnv(device=DEVICE), tmp_path).learn(2)
        runner = off_policy_runner(algo, ToyEnv(device=DEVICE), tmp_path)
        runner.learn(3 - runner.resume())
        assert runner.alg.replay.count == 24


def test_what_cannot_work_is_refused_by_name(monkeypatch):
    with pytest.raises(InputError, match="Set clip_actions"):
        EnsembleRunner(ToyEnv(), off_policy_cfg("sac") | {"clip_actions": None})
    with pytest.raises(InputError, match=r"Lower algorithm\.replay_size"):
        off_policy_runner("sac", replay_size=10**13).learn(1)
    with pytest.raises(InputError, match=r"algorithm\.noise\.max_std has no effect with policy=gaussian"):
        to_ensemble(ppo_cfg(), "sac", noise={"max_std": 0.5})
    env = ScriptedEnv({3: lambda: env.state[5].fill_(torch.nan)})
    with pytest.raises(NonFiniteError, match="Environment 5"):
        off_policy_runner("sac", env).learn(1)
    runner = off_policy_runner("pql")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match="pql cannot train on several ranks"):
        runner.learn(1)
