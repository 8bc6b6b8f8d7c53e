import itertools

import pytest
import torch

from isaaclab_sapg.algorithms.ensemble.epo import spread_triggers
from tests.support.toy import ToyEnv, make_runner


class RiggedEnv(ToyEnv):
    """Pays each policy what `pay(step)` says, whatever it does."""

    def reward(self, actions):
        return torch.tensor(self.pay(self.steps), dtype=torch.float32)[self.policy_ids_cpu]


def rigged(pay, learning=False, env=None, latent_init_std=1.0, **evolution):
    env = env or RiggedEnv(length=4, fall_rate=0)
    evolution = {"warmup": 0, "interval": 1, "min_episodes": 1, "mutation_std": 0.0, **evolution}
    frozen = {} if learning else {"learning_rate": 1e-30, "schedule": "fixed"}
    runner = make_runner("epo", env=env, evolution=evolution, latent_init_std=latent_init_std, **frozen)
    env.pay, env.policy_ids_cpu = pay if callable(pay) else lambda _: pay, runner.alg.policy_ids
    with torch.no_grad():
        runner.alg.actor.stds.uniform_(-1, -0.1)
    return runner


def tables(runner):
    network = runner.alg.network
    return [table.detach().clone() for table in (*network.latent_tables(), *network.std_tables())]


def changed_rows(before, after):
    return [(a != b).any(dim=1).nonzero().flatten().tolist() for a, b in zip(before, after, strict=True)]


@pytest.mark.parametrize(
    "pay", [[-9, 5, 4, 1, 6, 7], [99, -2, -3, -8, -1, -2], [0, 0, 0, -1, 0, 0]], ids=["positive", "negative", "zero"]
)
def test_only_the_worst_follower_is_replaced_by_the_mean_of_two_others(pay):
    runner = rigged(pay)
    before = tables(runner)
    runner.learn(1)
    after, (birth,) = tables(runner), runner.alg.evolution.lineage
    assert changed_rows(before, after) == [[3]] * 3
    assert birth.child == 3
    assert len({birth.parent_a, birth.parent_b} & {1, 2, 4, 5}) == 2
    for old, new in zip(before, after, strict=True):
        torch.testing.assert_close(new[3].double(), (old[birth.parent_a].double() + old[birth.parent_b].double()) / 2)


def test_parents_are_all_the_elites_and_never_the_leader():
    runner = rigged([50, 5, 1, 2, 6, 7], num_replaced=2)
    runner.learn(20)
    lineage = runner.alg.evolution.lineage
    assert {birth.child for birth in lineage} == {2, 3}
    assert {parent for birth in lineage for parent in (birth.parent_a, birth.parent_b)} == {1, 4, 5}


@pytest.mark.parametrize(("pay", "floor"), [([0, 8, 4, 1, 2, 16], 0), ([0, -2, -4, -9, -7, -1], -9)])
def test_fitness_weighted_crossover(pay, floor):
    runner = rigged(pay, crossover="fitness_weighted")
    before = tables(runner)[0].double()
    runner.learn(1)
    *_, a, b = runner.alg.evolution.lineage[0]
    expected = ((pay[a] - floor) * before[a] + (pay[b] - floor) * before[b]) / (pay[a] + pay[b] - 2 * floor)
    torch.testing.assert_close(tables(runner)[0][3].double(), expected, atol=1e-6, rtol=0)


def test_uniform_crossover_takes_each_element_from_one_parent():
    runner = rigged([0, 5, 4, 1, 6, 7], crossover="uniform")
    before = tables(runner)[0]
    runner.learn(1)
    *_, a, b = runner.alg.evolution.lineage[0]
    from_a, from_b = (tables(runner)[0][3] == before[parent] for parent in (a, b))
    assert (from_a ^ from_b).all()
    assert 6 < from_a.sum() < 26


@pytest.mark.parametrize("scale", [1.0, 0.1])
def test_mutation_has_the_stated_deviation_in_the_latents_units(scale):
    runner, noise = rigged([0, 5, 4, 1, 6, 7], latent_init_std=scale, mutation_std=0.25), []
    for _ in range(15):
        before = tables(runner)[0]
        runner.learn(1)
        *_, a, b = runner.alg.evolution.lineage[-1]
        noise.append((tables(runner)[0][3] - (before[a] + before[b]) / 2) / scale)
    assert torch.cat(noise).std().item() == pytest.approx(0.25, rel=0.1)
    assert abs(torch.cat(noise).mean().item()) < 0.04


@pytest.mark.parametrize(
    ("fitness", "expected"),
    [
        ([8, 9, 11, 11.01], True),  # The median of an even count is 10, so the bar is 3.
        ([8, 9, 11, 11], False),
        ([-8, -9, -11, -11.01], True),
        ([-8.5, -9, -11, -11], False),
        ([0, 0, 0], False),
        ([0, 0, 1e-9], True),
    ],
)
def test_spread_trigger(fitness, expected):
    assert spread_triggers(torch.tensor(fitness, dtype=torch.float64), 0.3) is expected


def test_equal_followers_never_trigger_while_their_rewards_rise():
    runner = rigged(lambda step: [1 + step] * 6, env=RiggedEnv(120, length=6, fall_rate=0), interval=3)
    runner.learn(24, init_at_random_ep_len=True)
    assert runner.alg.evolution.generation == 0


def test_a_child_is_ranked_on_the_same_window_as_the_others():
    # Means since birth would put the child far ahead of the others, and trigger again.
    runner = rigged(lambda step: [1 + step * 10 * (policy != 3 or step >= 8) for policy in range(6)])
    runner.learn(12)
    assert [birth.iteration for birth in runner.alg.evolution.lineage] == [0]


def test_episodes_that_straddle_a_replacement_do_not_count():
    env = RiggedEnv(length=6, fall_rate=0)
    runner = rigged(lambda step: [-100 if policy == 3 and step < 8 else 1 for policy in range(6)], env=env)
    runner.learn(5)
    assert runner.alg.evolution.generation == 1


@pytest.mark.parametrize(
    ("pacing", "iterations"),
    [({"warmup": 5, "interval": 2}, [5, 7, 9]), ({"interval": 4}, [3, 7]), ({"min_episodes": 20}, [2, 5, 8])],
)
def test_pacing(pacing, iterations):
    runner = rigged([0, 5, 4, 1, 6, 7], **pacing)  # Each follower ends 8 episodes per iteration.
    runner.learn(10)
    assert [birth.iteration for birth in runner.alg.evolution.lineage] == iterations


def test_a_task_can_supply_the_objective():
    class ObjectiveEnv(RiggedEnv):
        def step(self, actions):
            self.extras["fitness"] = (self.policy_ids_cpu != 5).float()
            return super().step(actions)

    runner = rigged([0, 5, 4, 1, 6, 7], env=ObjectiveEnv())
    runner.learn(1)
    assert runner.alg.evolution.lineage[0].child == 5


def test_the_childs_moments_are_cleared_and_all_latents_keep_learning():
    runner = rigged(lambda step: [0, 5, 4, 1, 6, 7] if step < 8 else [1] * 6, learning=True)
    runner.learn(1)
    network = runner.alg.network
    for table, moment in itertools.product(
        (*network.latent_tables(), *network.std_tables()), ("exp_avg", "exp_avg_sq")
    ):
        assert runner.alg.optimizer.state[table][moment].any(dim=1).tolist() == [True, True, True, False, True, True]
    before = tables(runner)
    runner.learn(1)
    assert runner.alg.evolution.generation == 1
    assert changed_rows(before, tables(runner)) == [list(range(6))] * 3
