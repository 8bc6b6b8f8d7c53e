"""Followers that seek new states, and the leader that takes over from them."""

import math

import numpy as np
import pytest
import torch
from scipy.stats import zscore

from isaaclab_sapg.algorithms.ensemble import scouting
from isaaclab_sapg.algorithms.ensemble.scouting import (
    Fitness,
    FitnessPeriods,
    Progress,
    bins_of,
    standardize_by_policy,
    surprise,
)
from isaaclab_sapg.algorithms.ensemble.storage import Rollout
from isaaclab_sapg.core.validation import InputError
from tests.support.toy import ToyEnv, collect, make_runner

SCOUTING = {"scouting": {"strength": 0.8}}


def test_surprise_is_minus_the_log_of_numpys_histograms():
    states = torch.randn(500, 3, generator=torch.Generator().manual_seed(0)).mul(2).clamp(-5, 5)
    edges = np.linspace(-5, 5, 33)
    counts = np.stack([np.histogram(column, edges)[0] for column in states.T.numpy()], axis=1)
    where = np.digitize(states, edges[1:-1])
    expected = -sum(np.log(1 + counts[where[:, d], d]) for d in range(3))
    assert states.max() == 5
    np.testing.assert_allclose(surprise(bins_of(states), torch.tensor(counts)), expected, rtol=1e-5)


def test_each_policy_is_standardised_apart():
    x, owners = torch.randn(4, 9, generator=torch.Generator().manual_seed(0)), torch.tensor([0, 1, 2, 1, 1, 0, 2, 2, 1])
    result = standardize_by_policy(x * (1 + owners) + owners, owners, 3)
    for policy in range(3):
        np.testing.assert_allclose(result[:, owners == policy], zscore(x[:, owners == policy], axis=None), atol=1e-4)


def test_the_step_into_a_rare_state_has_the_highest_advantage():
    runner = make_runner(env=ToyEnv(240, length=99, fall_rate=0), **SCOUTING)
    collect(runner, finish=False)
    storage, measure = runner.alg.storage, runner.alg.extensions["scouting"].novelty
    storage.add_observation(runner.env.get_observations())
    storage.all_observations["policy"][1, 7] = 3.0
    advantages = measure.advantages(Rollout(storage, 1.0))
    assert advantages[0, 7] > advantages[1, 7] + 1
    assert measure.counts.sum(0).tolist() == [8 * 240] * 3


@pytest.mark.parametrize(("count", "expected"), [(1, [0.8]), (2, [0, 0.8]), (4, [0, 0.4, 0.6, 0.8])])
def test_the_ladder(count, expected):
    assert scouting.novelty_ladder(count, 0.8).tolist() == pytest.approx(expected)


def test_only_the_followers_own_advantages_change_and_no_value_target():
    plain = make_runner("cpo")
    collect(plain)
    rows, rollout = plain.alg.rows, Rollout(plain.alg.storage, 1.0)
    extension = make_runner("cpo", **SCOUTING).alg.extensions["scouting"]
    novelty = torch.randn(8, 24)
    extension.novelty.advantages = lambda rollout: novelty
    changed = extension.on_rows(rollout, rows).targets

    own = rows.targets.advantages[:, :24]
    shares = torch.tensor([0, 0.4, 0.5, 0.6, 0.7, 0.8])[rollout.policy_ids]
    expected = (1 - shares) * own + shares * (own.mean() + own.std(correction=0) * novelty)
    torch.testing.assert_close(changed.advantages, torch.cat((expected, rows.targets.advantages[:, 24:]), dim=1))
    assert torch.equal(changed.returns, rows.targets.returns)

    for iteration in range(9):
        extension.progress.add(iteration, float(iteration))
    assert torch.equal(extension.on_rows(rollout, rows).targets.advantages, rows.targets.advantages)


@pytest.mark.parametrize(
    ("curve", "share"),
    [
        ([], 0),
        ([3.0] * 9, 0),
        ([0, 1, 2, 3, 4, 5, 6, 7, 8], 0.25),
        ([0, 4, 8, 8, 8, 8, 8, 2, 7], 0),
        ([0, -2, 0, 0, 0, 0, 0, 0, 6], 0.75),
    ],
)
@pytest.mark.parametrize(("pace", "scale", "offset"), [(1, 1, 0), (1000, 0.001, -50)])
def test_progress_needs_no_unit_of_time_or_reward(curve, share, pace, scale, offset):
    progress = Progress()
    for step, fitness in enumerate(curve):
        progress.add(7 + pace * step, offset + scale * fitness)
    assert progress.recent_gain_fraction == pytest.approx(share)


def test_a_window_waits_for_every_policy_and_skips_what_is_no_whole_episode():
    owners = torch.arange(40) % 2
    windows, scores = FitnessPeriods(owners, 2), torch.arange(40.0)
    windows.record(owners == 0, scores)
    windows.record(owners == 1, scores * math.nan)
    assert windows.end_iteration() is None
    windows.record((owners == 1) & (scores < 20), scores)
    fitness = windows.end_iteration()
    assert fitness.mean.tolist() == [19, 10]
    assert fitness.variance.tolist() == pytest.approx([140 / 20, 110 / 3 / 10])
    assert windows.end_iteration() is None


@pytest.mark.parametrize(("lead", "gain", "expected"), [(0.31, 3.0, 2), (0.29, 0.0, 0), (0.31, 3.2, 0), (-1, 0, 0)])
def test_a_successor_must_lead_beyond_chance_and_by_a_tenth_of_the_gain(lead, gain, expected):
    fitness = Fitness(torch.tensor([1.0, 0.5, 1.0 + lead]), torch.tensor([0.004, 9.0, 0.006]))
    assert scouting.successor(fitness, gain) == expected


class Favouring(ToyEnv):
    def step(self, actions):
        *outcome, extras = super().step(actions)
        return *outcome, {**extras, "fitness": (self.policy_ids == 4).float()}


@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_the_leader_becomes_the_best_follower(network):
    env = Favouring(60)
    runner = make_runner("sapg", network, env, **SCOUTING)
    env.policy_ids = runner.alg.policy_ids
    runner.learn(1)
    leader, best, other = (runner.get_inference_policy(policy_id=i)(env.get_observations()) for i in (0, 4, 3))
    assert torch.equal(leader, best)
    assert not torch.equal(leader, other)
    for table in (runner.alg.actor.stds, runner.alg.critic.latents):
        assert torch.equal(table[0], table[4])
    assert runner.alg.report.scalars["Scouting/promotions"] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"scouting": {"stall": 0.1}}, "no effect while algorithm.scouting.strength is 0"),
        ({"scouting": {"strength": 1.5}}, "algorithm.scouting.strength"),
        ({"scouting": {"strength": 0.5, "stall": 0}}, "algorithm.scouting.stall"),
        ({"latent_dim": 0, **SCOUTING}, "Set algorithm.latent_dim"),
    ],
)
def test_bad_settings_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        make_runner(**keys)
