"""What a script assigns to rsl_rl's runner between two calls of learn() has the same effect here, or raises."""

import copy
import inspect
from itertools import chain

import pytest
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.runners import OnPolicyRunner

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.algorithms.convert import to_ensemble
from isaaclab_sapg.core.validation import InputError
from tests.support.logs import logged, logged_steps
from tests.support.toy import ToyEnv, make_runner, plain, ppo_cfg, weights
from tests.support.twins import assert_same, iterate, twins
from tests.support.variants import CameraEnv, variant_cfg

VALUES = {
    "num_learning_epochs": 3,
    "num_mini_batches": 4,
    "clip_param": 0.001,
    "gamma": 0.2,
    "lam": 0.1,
    "value_loss_coef": 0.01,
    "entropy_coef": 0.5,
    "learning_rate": 1e-4,
    "max_grad_norm": 0.01,
    "use_clipped_value_loss": False,
    "schedule": "fixed",
    "desired_kl": 1e-7,
    "normalize_advantage_per_mini_batch": True,
}
START = {"optimizer": "sgd", "learning_rate": 0.002, "clip_param": 0.01, "desired_kl": 0.5}


def both_change_alike(cfg, change, env=ToyEnv):
    """Apply `change` to our algorithm and to rsl_rl's between two iterations, and compare the weights."""
    torch.manual_seed(0)
    (ours, stock), unchanged = twins(copy.deepcopy(cfg), env), make_runner("ppo", env=env(), base=cfg)
    unchanged.alg.load(stock.alg.save(), None, strict=True)
    for runner in (ours, stock, unchanged):
        iterate(runner, 0)
        if runner is not unchanged:
            change(runner.alg)
        iterate(runner, 1)
    assert_same(ours, stock, lambda parameter: parameter, atol=1e-6, rtol=1e-5)
    with pytest.raises(AssertionError):
        assert_same(unchanged, stock, lambda parameter: parameter, atol=1e-6, rtol=1e-5)
    return ours.alg, stock.alg


@pytest.mark.parametrize(("name", "value"), VALUES.items())
def test_a_setting_changes_the_update_as_in_rsl_rl(name, value):
    ours, stock = both_change_alike(ppo_cfg(**START), lambda alg: setattr(alg, name, value))
    assert getattr(ours, name) == pytest.approx(getattr(stock, name))


def test_every_setting_that_ppo_has_as_an_attribute_can_be_read():
    ours, stock = twins(ppo_cfg())
    names = [
        name for name in inspect.signature(PPO).parameters if isinstance(vars(stock.alg).get(name), int | float | str)
    ]
    assert {*names} == {*VALUES, "use_mixed_precision", "grad_reduce_bucket_mb", "device"}
    assert [getattr(ours.alg, name) for name in names] == [getattr(stock.alg, name) for name in names]


def halve_the_rate_twice(alg):
    group = alg.optimizer.param_groups[0]
    first = group["lr"]
    group["lr"] = first / 2
    assert alg.learning_rate in (first, first / 2)  # rsl_rl's attribute does not follow.
    group["lr"] = first / 4


def new_optimizer(alg):
    groups = [{"params": list(alg.actor.parameters())}, {"params": list(alg.critic.parameters()), "lr": 0.05}]
    alg.optimizer = torch.optim.SGD(groups, lr=0.01, momentum=0.9)


def use_a_scheduler(alg):
    torch.optim.lr_scheduler.ConstantLR(alg.optimizer, factor=0.1)


def freeze_the_actor(alg):
    alg.actor.requires_grad_(False)


@pytest.mark.parametrize("change", [halve_the_rate_twice, new_optimizer, use_a_scheduler, freeze_the_actor])
def test_the_optimiser_is_the_scripts_to_change(change):
    ours, stock = both_change_alike(ppo_cfg(**START, schedule="fixed"), change)
    assert ours.learning_rate == stock.optimizer.param_groups[0]["lr"]


def test_a_new_optimiser_follows_the_adaptive_schedule():
    def change(alg):
        parameters = chain(alg.actor.parameters(), alg.critic.parameters())
        alg.optimizer = torch.optim.SGD(parameters, lr=alg.learning_rate, momentum=0.9)

    both_change_alike(ppo_cfg(**START | {"desired_kl": 1e-7}), change)


@pytest.mark.parametrize(
    ("variant", "change"),
    [
        ("symmetry", lambda alg: setattr(alg.symmetry, "mirror_loss_coeff", 50.0)),
        ("rnd", lambda alg: setattr(alg.rnd, "optimizer", torch.optim.SGD(alg.rnd.predictor.parameters(), lr=0.5))),
    ],
)
def test_rsl_rls_extensions_can_be_changed(variant, change):
    def changed(alg):
        change(alg)
        alg.gamma = 0.5  # RND's predictor reaches the policy only an iteration later.

    ours, stock = both_change_alike(variant_cfg(variant, **START), changed, CameraEnv)
    if variant == "rnd":
        torch.testing.assert_close(ours.rnd.state_dict(), stock.rnd.state_dict())


def build(algo, base=None, **options):
    if algo == "stock":
        torch.manual_seed(0)
        return EnsembleRunner(ToyEnv(), to_ensemble(base or ppo_cfg(), "stock"), options.get("log_dir"))
    return make_runner(algo, base=base, **options | ({"num_policies": 2} if algo == "pbt" else {}))


def actors(runner):
    return [plain(runner.alg.get_policy(index).state_dict()) for index in range(runner.alg.num_policies)]


@pytest.mark.parametrize("algo", ["cpo", "pbt", "stock"])
def test_assigned_settings_train_as_configured_ones_do(algo):
    configured = build(algo, ppo_cfg(**VALUES))
    configured.learn(1)
    assigned = build(algo)
    for name, value in VALUES.items():
        setattr(assigned.alg, name, value)
    assigned.learn(1)
    assert actors(assigned) == actors(configured)


@pytest.mark.parametrize("algo", ["sapg", "stock"])
@pytest.mark.parametrize("schedule", ["fixed", "adaptive"])
def test_a_rate_in_param_groups_is_trained_with_and_logged(algo, schedule, tmp_path):
    def trained(rate, written, folder):
        runner = build(algo, ppo_cfg(schedule=schedule, learning_rate=rate), log_dir=folder)
        runner.alg.optimizer.param_groups[0]["lr"] = written
        runner.learn(1)
        return actors(runner), logged(folder, "Loss/learning_rate")

    assert trained(1e-3, 2e-5, tmp_path / "a") == trained(2e-5, 2e-5, tmp_path / "b")


@pytest.mark.parametrize("algo", ["sapg", "pbt"])
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("gamma", 1.5, "at most 1"),
        ("schedule", "adaptiv", "Did you mean 'adaptive'"),
        ("learning_rate", -1, "at least 0"),
        *((name, None, "Build a new runner") for name in ("actor", "critic", "rnd", "symmetry", "num_policies")),
        *((name, None, "Build a new runner") for name in ("device", "latent_dim", "coupling", "value_normalization")),
    ],
)
def test_what_cannot_take_effect_raises(algo, name, value, message):
    with pytest.raises(InputError, match=message):
        setattr(build(algo).alg, name, value)


@pytest.mark.parametrize("runner_class", [EnsembleRunner, OnPolicyRunner])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda runner: runner.alg.get_policy().distribution.log_std_param.data.fill_(0), "It is a copy"),
        (lambda runner: runner.get_inference_policy().mlp[0].reset_parameters(), "It is a copy"),
        (lambda runner: setattr(runner.alg.actor, "obs_normalization", False), "alg.actor.model.obs_normalization"),
        (lambda runner: setattr(runner.alg.critic, "mlp", torch.nn.Linear(3, 1)), "alg.critic.model.mlp"),
        (lambda runner: runner.cfg.update(num_steps_per_env=4), "build a new runner"),
    ],
)
def test_a_change_that_misses_the_learner_stops_the_next_call(change, message, runner_class):
    runner = make_runner(runner=runner_class)
    before = plain(weights(runner))
    change(runner)
    with pytest.raises(InputError, match=message):
        runner.learn(1)
    assert plain(weights(runner)) == before


def test_pbt_refuses_what_only_an_ensemble_has():
    with pytest.raises(InputError, match="entropy_scale has no effect on pbt"):
        build("pbt").alg.entropy_scale = 0.1


def test_a_plain_models_weights_are_not_skipped_in_silence():
    state = OnPolicyRunner(ToyEnv(), ppo_cfg()).alg.actor.state_dict()
    with pytest.raises(InputError, match=r"Use alg\.load"):
        make_runner().alg.actor.load_state_dict(state, strict=False)


def test_a_policy_may_be_converted_and_its_deep_copy_changed():
    runner = make_runner()
    policy = runner.get_inference_policy().double()
    copy.deepcopy(policy).mlp[0].reset_parameters()
    runner.learn(2)
    assert torch.equal(policy.mlp[2].weight.float(), runner.alg.actor.model.mlp[2].weight)


@pytest.mark.parametrize("algo", ["sapg", "pbt"])
def test_resume_keeps_what_was_assigned_and_load_keeps_the_config(algo, tmp_path):
    first = build(algo, log_dir=tmp_path)
    first.alg.lam, first.alg.bounds_loss_coef, first.alg.reward_scale = 0.5, 0.25, 0.1
    first.learn(1)
    resumed, loaded = build(algo, log_dir=tmp_path), build(algo)
    resumed.alg.bounds_loss_coef = 0.125
    resumed.resume()
    loaded.load(tmp_path / "model_0.pt")
    assert (resumed.alg.lam, resumed.alg.bounds_loss_coef, resumed.alg.reward_scale) == (0.5, 0.125, 0.1)
    assert (loaded.alg.lam, loaded.alg.bounds_loss_coef) == (0.95, 0)
    assert plain(resumed.alg.save()["critic_state_dict"]) == plain(first.alg.save()["critic_state_dict"])


@pytest.mark.parametrize("algo", ["sapg", "pbt"])
def test_the_counter_the_folder_and_the_environment_are_the_scripts_to_change(algo, tmp_path):
    runner = build(algo, log_dir=tmp_path / "first")
    runner.learn(2)
    runner.current_learning_iteration, runner.logger.log_dir, runner.env = 40, str(tmp_path / "second"), ToyEnv()
    runner.env.curriculum_state = lambda: {"level": 3}
    runner.learn(2)
    assert logged_steps(tmp_path / "second") == [40, 41]
    assert torch.load(tmp_path / "second/model_41.pt")["curriculum"] == {"level": 3}
    assert sorted(path.name for path in tmp_path.glob("first/model_*")) == ["model_0.pt", "model_1.pt"]
