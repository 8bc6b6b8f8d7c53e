"""One policy with no latent is rsl_rl's PPO."""

import pytest
import torch
from rsl_rl.runners import OnPolicyRunner

from tests.support.toy import NETWORKS, ToyEnv, collect, make_runner, ppo_cfg


def twins(cfg):
    ours = make_runner("ppo", base=cfg)
    stock = OnPolicyRunner(ToyEnv(), cfg)
    for name in ("actor", "critic"):
        theirs = getattr(stock.alg, name)
        state = getattr(ours.alg, name).state_dict()
        theirs.load_state_dict({key: state[key].view_as(value) for key, value in theirs.state_dict().items()})
    return ours, stock


def iterate(runner, seed):
    torch.manual_seed(seed)
    collect(runner)
    return runner.alg.update()


def assert_same(ours, stock, read):
    for name in ("actor", "critic"):
        theirs = dict(getattr(stock.alg, name).named_parameters())
        mine = dict(getattr(ours.alg, name).named_parameters())
        assert mine.keys() == theirs.keys()
        for key, parameter in theirs.items():
            torch.testing.assert_close(read(mine[key]).view_as(parameter), read(parameter), atol=2e-5, rtol=1e-4)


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


@pytest.mark.parametrize("std_type", ["scalar", "log"])
def test_state_dependent_std_matches(std_type):
    cfg = ppo_cfg(std_type=std_type)
    cfg["actor"]["distribution_cfg"]["class_name"] = "HeteroscedasticGaussianDistribution"
    ours, stock = twins(cfg)
    iterate(ours, 0), iterate(stock, 0)
    assert_same(ours, stock, lambda parameter: parameter.grad)
