"""rsl_rl's checkpoints become ensembles, and an ensemble's policies become rsl_rl's checkpoints."""

import json
import subprocess
import sys

import pytest
import torch
from rsl_rl.runners import OnPolicyRunner

from isaaclab_sapg.algorithms.convert import to_ensemble
from isaaclab_sapg.training.runner import EnsembleRunner
from tests.support.logs import logged_steps
from tests.support.toy import ToyEnv, make_runner, plain, ppo_cfg
from tests.support.variants import CameraEnv, variant_cfg

CONFIGS = ["mlp", "user_rnn", "shared_cnn", "beta", "rnd"]
PAPER_MODEL = {"obs_clip": 1.0, "rnn_layer_norm": True}


def values(runner, obs, policy_id):
    """Return a policy's values in the units of the environment's reward."""
    alg = runner.alg
    states = [model.initial_state(len(obs)) for model in alg.network.models]
    return alg.network.next_values(obs, torch.full((len(obs),), policy_id), states) / alg.cfg.reward_scale


@pytest.mark.parametrize("name", [*CONFIGS, "user_model"])
def test_every_policy_starts_as_the_stock_one_and_they_part(name, tmp_path):
    stock = OnPolicyRunner(CameraEnv(), variant_cfg(name))
    stock.learn(2)
    stock.save(tmp_path / "stock.pt")
    scale = 1.0 if name == "user_model" else 0.1
    runner = make_runner(env=CameraEnv(), base=variant_cfg(name), seed=1, reward_scale=scale)
    runner.load(tmp_path / "stock.pt")
    obs = runner.env.get_observations()
    for model in (stock.alg.actor, stock.alg.critic):
        model.reset()
    actions, value = stock.get_inference_policy()(obs), stock.alg.critic(obs)[:, 0]
    for policy_id in (0, 5):
        torch.testing.assert_close(runner.get_inference_policy(policy_id=policy_id)(obs), actions)
        torch.testing.assert_close(values(runner, obs, policy_id), value)
    assert (runner.alg.iteration, runner.alg.learning_rate) == (0, pytest.approx(stock.alg.learning_rate))

    runner.learn(1)
    assert runner.alg.report.scalars["Ensemble/ess"] == pytest.approx(1)
    runner.learn(1)
    assert runner.alg.report.scalars["Ensemble/ratio_deviation"] > 1e-3


@pytest.mark.parametrize("key", ["shared_trunk", "value_normalization"])
def test_a_value_that_cannot_carry_over_starts_anew_and_says_so(key, tmp_path, capsys):
    stock = OnPolicyRunner(ToyEnv(), ppo_cfg())
    stock.alg.critic.mlp[-1].bias.data.fill_(500)
    stock.save(tmp_path / "stock.pt")
    runner = make_runner(**{key: True})
    runner.load(tmp_path / "stock.pt")
    obs = runner.env.get_observations()
    assert f"starts anew, because rsl_rl's critic has no algorithm.{key}" in capsys.readouterr().out
    assert values(runner, obs, 0).abs().max() < 2
    torch.testing.assert_close(runner.get_inference_policy(policy_id=3)(obs), stock.get_inference_policy()(obs))


def test_a_stock_checkpoint_of_another_network_is_refused_with_the_remedy(tmp_path):
    OnPolicyRunner(ToyEnv(), ppo_cfg("lstm")).save(tmp_path / "stock.pt")
    with pytest.raises(ValueError, match=r"set actor\.rnn_layer_norm=false"):
        make_runner(base=ppo_cfg("lstm", model=PAPER_MODEL)).load(tmp_path / "stock.pt")


@pytest.mark.parametrize(
    ("name", "shared_trunk"), [*((name, False) for name in CONFIGS), ("cnn", True), ("beta", True), ("user_rnn", True)]
)
def test_stock_rsl_rl_loads_any_policy_with_its_values_and_trains_on(name, shared_trunk, tmp_path):
    keys = {"shared_trunk": shared_trunk, "value_normalization": True, "reward_scale": 0.1}
    runner = make_runner(env=CameraEnv(), base=variant_cfg(name), **keys)
    runner.learn(2)
    runner.export_policy_to_rsl_rl(tmp_path, policy_id=4)
    assert [path.name for path in tmp_path.iterdir()] == ["policy_rsl_rl.pt"]
    described = torch.load(tmp_path / "policy_rsl_rl.pt", weights_only=True)["infos"]
    stock, obs = OnPolicyRunner(CameraEnv(), variant_cfg(name) | described), runner.env.get_observations()
    stock.load(tmp_path / "policy_rsl_rl.pt")
    with torch.no_grad():
        torch.testing.assert_close(stock.get_inference_policy()(obs), runner.get_inference_policy(policy_id=4)(obs))
        torch.testing.assert_close(stock.alg.critic(obs)[:, 0], values(runner, obs, 4), atol=1e-4, rtol=1e-5)
    assert stock.alg.learning_rate == pytest.approx(runner.alg.learning_rate)
    stock.learn(1)


WITHOUT_US = """
import json, sys, torch
sys.modules["isaaclab_sapg"] = None  # Importing it now fails.
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from types import SimpleNamespace

obs = TensorDict({"policy": torch.tensor([[3.0, -0.2, 0.1]])}, [1])
env = SimpleNamespace(num_envs=1, num_actions=2, cfg={}, get_observations=lambda: obs)
described = torch.load("policy_rsl_rl.pt")["infos"]
runner = OnPolicyRunner(env, {"num_steps_per_env": 1, "algorithm": {"class_name": "PPO"}, **described})
runner.load("policy_rsl_rl.pt")
policy = runner.get_inference_policy()
print(json.dumps([policy(obs).tolist() for _ in range(3)]))
"""


@pytest.mark.integration
def test_the_papers_network_loads_without_this_package(tmp_path):
    runner = make_runner(base=ppo_cfg("lstm", model=PAPER_MODEL), shared_trunk=True)
    runner.learn(2)
    runner.export_policy_to_rsl_rl(tmp_path)
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_US], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    policy, obs = runner.get_inference_policy(), runner.env.get_observations()[:1]
    obs["policy"] = torch.tensor([[3.0, -0.2, 0.1]])
    expected = torch.stack([policy(obs) for _ in range(3)])
    torch.testing.assert_close(torch.tensor(json.loads(result.stdout.splitlines()[-1])), expected)


def test_our_runner_trains_stock_ppo_exactly_as_rsl_rls_does():
    states = []
    for runner_class in (EnsembleRunner, OnPolicyRunner):
        torch.manual_seed(0)
        runner = runner_class(ToyEnv(), to_ensemble(variant_cfg("rnd"), "stock"))
        runner.learn(3)
        states.append(plain(runner.alg.save()))
    assert {key: states[0][key] for key in states[1]} == states[1]


def test_a_stock_run_resumes_and_rsl_rl_still_reads_its_checkpoints(tmp_path):
    first = EnsembleRunner(ToyEnv(), to_ensemble(ppo_cfg(), "stock"), tmp_path)
    first.learn(2)
    runner = EnsembleRunner(ToyEnv(), to_ensemble(ppo_cfg(), "stock"), tmp_path)
    assert runner.resume() == 2
    assert plain(runner.alg.save()) == plain(first.alg.save())
    runner.learn(1)
    assert logged_steps(tmp_path) == [0, 1, 2]
    stock = OnPolicyRunner(ToyEnv(), ppo_cfg())
    stock.load(tmp_path / "model_2.pt")
    assert plain(stock.alg.actor.state_dict()) == plain(runner.alg.save()["actor_state_dict"])
    with pytest.raises(ValueError, match="the algorithm was 'stock'"):
        make_runner(log_dir=tmp_path).resume()
