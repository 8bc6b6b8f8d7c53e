import math

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from tests.support.reference import array
from tests.support.toy import ToyEnv, collect, make_runner, ppo_cfg


def with_latents_times(factor):
    runner = make_runner(
        "cpo", env=ToyEnv(192), base=ppo_cfg(steps=16), discriminator={"reward_scale": 0.1, "hidden_dims": [32]}
    )
    runner.alg.trainer.fit = lambda _: {"clip_fraction": 0.0, "gradient_norm": 0.0}  # Holds the policies still.
    runner.alg.extensions["discriminator"].adam.param_groups[0]["lr"] = 1e-2
    with torch.no_grad():
        runner.alg.actor.latents *= factor
        runner.alg.actor.stds.fill_(math.log(0.1))
    runner.learn(40)
    return runner.alg.report.scalars


def test_tells_different_policies_apart():
    scalars = with_latents_times(30)
    assert scalars["Ensemble/discriminator_accuracy"] > 0.9
    assert scalars["Ensemble/discriminator_loss"] < 0.3


def test_stays_at_chance_for_identical_policies():
    scalars = with_latents_times(0)
    assert scalars["Ensemble/discriminator_loss"] == pytest.approx(math.log(6), abs=0.02)
    assert scalars["Ensemble/discriminator_accuracy"] == pytest.approx(1 / 6, abs=0.03)


def test_loss_is_the_cross_entropy_of_the_true_policy():
    runner = make_runner("cpo", discriminator={"reward_scale": 0.1})
    collect(runner)
    alg = runner.alg
    logits = alg.extensions["discriminator"].model(
        torch.cat((alg.storage.observations["policy"] / 1.01, alg.storage.actions), -1)
    )
    expected = -log_softmax(array(logits), axis=-1)[:, np.arange(24), alg.policy_ids].mean()
    alg.update()
    assert alg.report.scalars["Ensemble/discriminator_loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_reward_reaches_only_the_followers_own_rows(network):
    runs = []
    for scale in (1e-30, 5.0):
        runner = make_runner("cpo", network, discriminator={"reward_scale": scale})
        collect(runner)
        runner.alg.update()
        runs.append(runner.alg)
    rows = runs[0].rows
    followers_own = (rows.policy_ids != 0) & (torch.arange(len(rows.envs)) < 24)
    gap = runs[1].rows.targets.returns - rows.targets.returns
    assert (gap[:, followers_own] < -1).all()
    assert not gap[:, ~followers_own].any()
    assert runs[0].report.per_policy == runs[1].report.per_policy
