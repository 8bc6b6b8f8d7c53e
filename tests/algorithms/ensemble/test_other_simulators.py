"""Environments, configs and checkouts that stock rsl_rl trains with, and clear errors for those that it does not."""

import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from omegaconf import OmegaConf
from rsl_rl.models import MLPModel
from rsl_rl.runners import OnPolicyRunner

from isaaclab_sapg import EnsembleRunner, to_ensemble
from isaaclab_sapg.algorithms.convert import resolve
from isaaclab_sapg.core.validation import InputError, TooLargeError
from isaaclab_sapg.training.logger import wandb_names
from tests.support.logs import logged
from tests.support.repository import with_a_key
from tests.support.toy import ToyEnv, make_runner, plain, ppo_cfg, weights


def test_a_step_counter_without_a_scene_is_saved_and_restored(tmp_path):
    env = ToyEnv()
    env.common_step_counter = 17
    make_runner(env=env, log_dir=tmp_path).learn(1)
    env.common_step_counter = 0
    assert make_runner(env=env, log_dir=tmp_path).resume() == 1
    assert env.common_step_counter == 17


class Named(MLPModel):
    """A user's class with rsl_rl's own keywords."""


class Forwarding(MLPModel):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


@pytest.mark.parametrize("model", [MLPModel, Named, Forwarding])
def test_a_model_config_may_carry_the_unset_keys_of_other_classes(model):
    """As mjlab's always do."""
    spare = {"class_name": model, "cnn_cfg": None, "rnn_type": None, "rnn_hidden_dim": 256, "rnn_num_layers": 1}
    assert plain(weights(make_runner(base=ppo_cfg(model=spare)))) == plain(weights(make_runner()))


class Constant(ToyEnv):
    def __init__(self):
        super().__init__(length=20, fall_rate=0)

    def reward(self, actions):
        return torch.full((self.num_envs,), 2.0)


@pytest.mark.parametrize("runner_class", [EnsembleRunner, OnPolicyRunner])
def test_episodes_that_are_cut_between_two_calls_are_not_logged_as_whole(runner_class, tmp_path):
    runner = make_runner(env=Constant(), log_dir=tmp_path, runner=runner_class)
    runner.learn(3)
    runner.learn(5, init_at_random_ep_len=True)
    runner.env.episode_length_buf = torch.zeros(24, dtype=torch.long)  # As a reset does.
    runner.learn(3)
    runner.logger.writer.flush()
    assert {value for _, value in logged(tmp_path, "Ensemble/leader_return")} == {40}
    if runner_class is EnsembleRunner:
        assert {value for step, value in logged(tmp_path, "Train/mean_reward") if step < 8} == {40}


def test_no_log_stops_a_run(tmp_path, capsys):
    note = with_a_key(tmp_path / "project")
    (note.parent / ".git/index").write_text("damaged")
    env = ToyEnv()
    env.extras["log"] = {"stage": "lifting", "grid": torch.ones(2, 2), "Task/speed": np.float32(3)}
    runner = make_runner(env=env, log_dir=tmp_path / "run")
    runner.add_git_repo_to_log(str(note))
    runner.learn(2)
    warnings = [line.split()[1:3] for line in capsys.readouterr().out.splitlines() if "could not be logged" in line]
    assert warnings == [["The", "git"], ["extras['log']['stage']", "could"], ["extras['log']['grid']", "could"]]
    assert logged(tmp_path / "run", "Task/speed") == [(0, 3), (1, 3)]


class Reshaping(ToyEnv):
    def __init__(self, obs=None, rewards=None):
        super().__init__()
        self.change_obs, self.change_rewards = obs or (lambda x: x), rewards or (lambda x: x)

    def get_observations(self):
        return self.change_obs(super().get_observations())

    def step(self, actions):
        obs, rewards, dones, extras = super().step(actions)
        return obs, self.change_rewards(rewards), dones, extras


@pytest.mark.parametrize("change", [lambda x: x[:, None], torch.Tensor.double])
def test_rewards_may_be_a_column_or_float64(change, tmp_path):
    runners = []
    for name, env in {"odd": Reshaping(rewards=change), "usual": ToyEnv()}.items():
        runners.append(make_runner(env=env, log_dir=tmp_path / name))
        runners[-1].learn(1)
    assert plain(weights(runners[0])) == plain(weights(runners[1]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"obs": lambda obs: obs.double()}, r"'policy' is float64.*Return \.float"),
        ({"obs": lambda obs: obs.to_dict()}, "as a dict.*TensorDict"),
        ({"obs": lambda obs: (obs["policy"], {})}, "as a tuple.*TensorDict"),
        ({"obs": lambda obs: obs["policy"]}, "as a Tensor.*TensorDict"),
        ({"rewards": lambda x: x[:, None].repeat(1, 2)}, r"rewards must be a tensor of shape \[24\].*\[24, 2\]"),
        ({"rewards": torch.Tensor.numpy}, "rewards must be a tensor.*a ndarray"),
    ],
)
def test_another_interface_is_refused_with_the_remedy(changes, message):
    with pytest.raises(InputError, match=message):
        make_runner(env=Reshaping(**changes)).learn(1)


@pytest.mark.parametrize("key", ["save_interval", "num_steps_per_env"])
def test_a_missing_key_is_named_before_training(key, tmp_path):
    with pytest.raises(InputError, match=f"has no '{key}'"):
        make_runner(base={name: value for name, value in ppo_cfg().items() if name != key}, log_dir=tmp_path)


def test_configs_from_pyyaml_and_omegaconf_give_the_same_learner():
    def resolved(cfg):
        return resolve(to_ensemble(cfg))

    expected = resolved(ppo_cfg(learning_rate=1e-3))
    from_yaml = ppo_cfg(**yaml.safe_load("learning_rate: 1e-3"))
    assert from_yaml["algorithm"]["learning_rate"] == "1e-3"
    assert resolved(from_yaml) == resolved(OmegaConf.create(ppo_cfg())) == expected
    assert resolved(ppo_cfg(model={"hidden_dims": OmegaConf.create([32, 16])})) == expected


def test_a_count_from_pyyaml_is_a_number(tmp_path):
    interval = yaml.safe_load("save_interval: 2e0")
    assert to_ensemble(ppo_cfg() | interval)["save_interval"] == 2
    EnsembleRunner(ToyEnv(), to_ensemble(ppo_cfg()) | interval, tmp_path).learn(4)
    assert sorted(path.name for path in tmp_path.glob("model_*")) == ["model_0.pt", "model_2.pt", "model_3.pt"]


def with_actor(**keys):
    cfg = ppo_cfg()
    return cfg | {"actor": cfg["actor"] | keys}


@pytest.mark.parametrize(
    ("cfg", "message"),
    [
        (
            {"num_steps_per_env": 8, "algorithm": {}, "policy": {"actor_hidden_dims": [8]}},
            "handle_deprecated_rsl_rl_cfg",
        ),
        (with_actor(init_noise_std=2.0), "Set actor.distribution_cfg.init_std"),
        (with_actor(state_dependent_std=True), "HeteroscedasticGaussianDistribution"),
        (with_actor(stochastic=True, distribution_cfg=None), "handle_deprecated_rsl_rl_cfg"),
        (with_actor(obs_normalization=False) | {"empirical_normalization": True}, "Set actor.obs_normalization"),
        (ppo_cfg() | {"actor": {"class_name": "MLPModel"}, "empirical_normalization": True}, "Set actor.obs_norm"),
    ],
)
def test_keys_of_older_rsl_rl_lead_to_the_present_ones(cfg, message):
    with pytest.raises(InputError, match=message):
        to_ensemble(cfg)


def test_those_keys_pass_with_their_defaults_or_where_they_agree():
    old = {"stochastic": True, "init_noise_std": 0.7, "noise_std_type": "scalar", "state_dependent_std": False}
    runner = make_runner(base=with_actor(**old) | {"empirical_normalization": False})
    assert plain(weights(runner)) == plain(weights(make_runner()))


def test_a_network_that_is_too_wide_is_told_so():
    with pytest.raises(TooLargeError, match="Lower hidden_dims") as error:
        make_runner(base=ppo_cfg(model={"hidden_dims": [10**15]}))
    assert "micro_batch_size" not in str(error.value)


@pytest.mark.parametrize("network", ["mlp", pytest.param("lstm", marks=pytest.mark.integration)])
def test_exports_clip_actions_as_the_wrapper_did_in_training(network, tmp_path):
    env = ToyEnv()
    env.clip_actions = 1.0
    runner = make_runner("sapg", network, env)
    with torch.no_grad():
        runner.alg.actor.model.mlp[-1].bias[0] = 3.0
    obs = env.get_observations()[:1]
    unclipped = runner.get_inference_policy()(obs)
    assert unclipped[0, 0] > 2 > 1 > unclipped[0, 1].abs()
    runner.export_policy_to_jit(str(tmp_path))
    runner.export_policy_to_rsl_rl(str(tmp_path))
    torch.testing.assert_close(torch.jit.load(tmp_path / "policy.pt")(obs["policy"]), unclipped.clamp(-1, 1))
    assert torch.load(tmp_path / "policy_rsl_rl.pt")["infos"]["clip_actions"] == 1
    if network == "lstm":
        runner.export_policy_to_onnx(str(tmp_path))
        state = np.zeros((2, 1, 16), np.float32)
        inputs = {"obs": obs["policy"].numpy(), "h_in": state, "c_in": state}
        actions = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, inputs)[0]
        np.testing.assert_allclose(actions, unclipped.clamp(-1, 1), atol=1e-5)


@pytest.mark.parametrize(
    ("folder", "run_name", "expected"),
    [
        ("sweep/Anymal/cpo_wide/seed_3", "", ("Anymal/cpo_wide/seed_3", "Anymal/cpo_wide")),
        ("sweep/Anymal/cpo/seed_3", "v2", ("Anymal/cpo/seed_3_v2", "Anymal/cpo")),
        ("2026-01-01_v2", "v2", ("2026-01-01_v2", None)),
        ("walk", "v2", ("walk_v2", None)),
    ],
)
def test_weights_and_biases_can_tell_runs_apart(folder, run_name, expected, tmp_path):
    assert tuple(wandb_names(tmp_path / folder, run_name).values()) == expected


@pytest.mark.parametrize("is_stock", [False, True])
def test_an_unread_group_gets_a_warning_and_an_unknown_one_is_refused(is_stock, capsys):
    def build(critic):
        cfg = ppo_cfg() | {"obs_groups": {"actor": ["policy"], "critic": critic}}
        EnsembleRunner(ToyEnv(), to_ensemble(cfg, "stock" if is_stock else "sapg"))
        return capsys.readouterr().out

    assert "group 'secret'. To give it to the critic, set obs_groups.critic to [policy, secret]" in build(["policy"])
    assert "No model reads" not in build(["secret"])
    with pytest.raises(InputError, match="Did you mean 'secret'"):
        build(["secert"])
