"""One policy with no latent is rsl_rl's PPO."""

import pytest
import torch

from tests.support.toy import NETWORKS, make_runner, ppo_cfg
from tests.support.twins import assert_same, iterate, twins
from tests.support.variants import VARIANTS, CameraEnv, Squashed, variant_cfg


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("std_type", ["scalar", "log"])
def test_losses_and_gradients_match(network, std_type):
    # Stock recurrent minibatches are ranges of environments and ours are shuffled, so only one can be compared.
    cfg = ppo_cfg(
        network, True, std_type, num_mini_batches=1, num_learning_epochs=3, optimizer="sgd", learning_rate=0.01
    )
    ours, stock = twins(cfg)
    for seed in range(2):
        mine, theirs = iterate(ours, seed), iterate(stock, seed)
        assert {key: mine[key] for key in theirs} == pytest.approx(theirs, rel=1e-4, abs=1e-6)
        assert_same(ours, stock, lambda parameter: parameter.grad)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"normalize_advantage_per_mini_batch": True, "use_clipped_value_loss": False, "optimizer": "adamw"},
        {"schedule": "fixed", "optimizer": "rmsprop", "max_grad_norm": 0.1, "learning_rate": 1e-4},
    ],
)
def test_several_iterations_end_at_the_same_weights(keys):
    ours, stock = twins(ppo_cfg(num_mini_batches=4, **keys))
    for seed in range(3):
        iterate(ours, seed), iterate(stock, seed)
    assert ours.alg.learning_rate == pytest.approx(stock.alg.learning_rate)
    assert_same(ours, stock, lambda parameter: parameter)


@pytest.mark.parametrize("name", [*VARIANTS, "symmetry_rows", "symmetry_loss"])
def test_every_model_distribution_and_feature_gives_the_same_updates(name):
    # rsl_rl steps shared CNNs twice, because its optimiser lists them twice. So only their first gradient can agree.
    iterations, epochs = (1, 1) if name == "shared_cnn" else (3, 2)
    batches = 1 if name in ("shared_cnn", "user_rnn") else 2
    keys = {"num_learning_epochs": epochs, "num_mini_batches": batches, "optimizer": "sgd", "learning_rate": 0.01}
    ours, stock = twins(variant_cfg(name, **keys), CameraEnv)
    for seed in range(iterations):
        mine, theirs = iterate(ours, seed), iterate(stock, seed)
        assert {key: mine[key] for key in theirs} == pytest.approx(theirs, rel=1e-4, abs=1e-6)
        assert_same(ours, stock, lambda parameter: parameter.grad)
    if name != "shared_cnn":
        assert_same(ours, stock, lambda parameter: parameter)
    if name == "rnd":
        torch.testing.assert_close(ours.alg.rnd.state_dict(), stock.alg.rnd.state_dict())


def squashed_cfg(name, **algorithm):
    cfg = variant_cfg(name, **algorithm)
    cfg["actor"]["distribution_cfg"]["class_name"] = Squashed
    return cfg


@pytest.mark.parametrize("name", ["symmetry", "symmetry_loss"])
def test_the_mirror_loss_is_on_the_actions_without_noise(name):
    ours, stock = twins(squashed_cfg(name, optimizer="sgd", learning_rate=0.01), CameraEnv)
    assert iterate(ours, 0)["symmetry"] == pytest.approx(iterate(stock, 0)["symmetry"], rel=1e-4)
    assert_same(ours, stock, lambda parameter: parameter.grad)


def unchanged(env, obs=None, actions=None):
    return tuple(None if rows is None else torch.cat((rows, rows)) for rows in (obs, actions))


@pytest.mark.parametrize("name", ["symmetry", "symmetry_loss"])
def test_a_mirror_that_changes_nothing_has_no_loss(name):
    cfg = squashed_cfg(name)
    cfg["algorithm"]["symmetry_cfg"]["data_augmentation_func"] = unchanged
    assert iterate(make_runner("cpo", base=cfg), 0)["symmetry"] < 1e-12
