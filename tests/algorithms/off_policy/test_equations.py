"""The off-policy equations and the replay buffer, against answers worked by hand."""

import math

import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from isaaclab_sapg.algorithms.off_policy.equations import (
    cem_update,
    project_onto_atoms,
    squashed_sample,
    target_entropy,
)
from isaaclab_sapg.algorithms.off_policy.replay import ReplayBuffer


def filled(endings, capacity=8):
    """Step t has the observation t, the next one t + 0.5, and the reward 2**t. T terminates, O times out, ? too."""
    replay = ReplayBuffer(capacity, 1, [1], 1, "cpu")
    for t, ending in enumerate(endings):
        obs = torch.tensor([[float(t)]])
        replay.add_action((obs, obs), obs)
        flags = (torch.tensor([flag]) for flag in (ending != ".", ending == "T", ending != "?"))
        replay.add_outcome((obs + 0.5, obs + 0.5), torch.tensor([2.0**t]), *flags)
    return replay


def three_steps_from(replay, starts):
    return replay.gather(torch.tensor(starts), torch.zeros(len(starts), dtype=torch.long), n_steps=3, gamma=0.1)


def test_a_return_stops_at_a_termination_and_at_the_newest_step():
    batch = three_steps_from(filled("...T..."), range(7))
    assert batch.returns.tolist() == pytest.approx([1.24, 2.48, 4.8, 8, 19.84, 38.4, 64])
    assert batch.discounts.tolist() == pytest.approx([0.001, 0, 0, 0, 0.001, 0.01, 0.1])
    assert batch.next_obs[0][[0, 4, 5, 6], 0].tolist() == [2.5, 6.5, 6.5, 6.5]
    assert batch.weights.tolist() == [1] * 7


def test_a_time_out_bootstraps_from_its_own_last_observation_or_is_left_out():
    batch = three_steps_from(filled(".O.?.."), [0, 1, 2, 3, 4])
    assert batch.returns[:2].tolist() == pytest.approx([1.2, 2])
    assert batch.discounts[:2].tolist() == pytest.approx([0.01, 0.1])
    assert batch.next_obs[0][:2, 0].tolist() == [1.5, 1.5]
    assert batch.weights.tolist() == [1, 1, 0, 0, 1]


def test_a_full_buffer_never_joins_its_newest_step_to_its_oldest():
    replay = filled("......", capacity=4)
    batch = replay.sample(200, n_steps=3, gamma=0.1)
    found = dict(zip(batch.obs[0][:, 0].tolist(), batch.returns.tolist(), strict=True))
    assert found == pytest.approx({2: 4.96, 3: 9.92, 4: 19.2, 5: 32})


def test_a_reset_from_outside_ends_the_stored_episode():
    for first_obs, has_ended in ((1.5, False), (7.0, True)):
        replay = filled("..")
        replay.end_broken_episodes((torch.tensor([[first_obs]]),) * 2)
        assert replay.ended[:2, 0].tolist() == [False, has_ended]


def test_the_projection_divides_each_mass_between_its_neighbours():
    values = torch.tensor([[-5.0, 0.25, 1.0], [0.0, -0.5, 9.0]])
    probs = torch.tensor([[0.2, 0.4, 0.4], [0.5, 0.3, 0.2]])
    projected = project_onto_atoms(values, probs, torch.tensor([-1.0, 0.0, 1.0]))
    torch.testing.assert_close(projected, torch.tensor([[0.2, 0.3, 0.5], [0.15, 0.65, 0.2]]))


def test_the_log_probability_has_the_jacobian_of_tanh():
    # tanh(ln 3 / 2) = 1/2, where the slope is 3/4.
    action, log_prob = squashed_sample(torch.tensor([[math.log(3) / 2]]), torch.zeros(1, 1), torch.zeros(1, 1))
    assert (action.item(), log_prob.item()) == pytest.approx((0.5, -math.log(0.75 * math.sqrt(2 * math.pi))))

    mean, log_std, noise = torch.randn(3, 50, 4, generator=torch.Generator().manual_seed(0)).double() / 2
    actions, log_probs = squashed_sample(mean, log_std, noise)
    theirs = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform()).log_prob(actions).sum(1)
    torch.testing.assert_close(log_probs, theirs)
    assert squashed_sample(torch.tensor([[50.0]]), torch.zeros(1, 1), torch.zeros(1, 1))[1].isfinite()


def test_the_target_entropies_are_the_papers():
    assert (target_entropy(20, None), target_entropy(1, 0.15)) == pytest.approx((-20, -0.478), abs=1e-3)


def test_cem_weighs_the_better_half_by_rank_about_the_old_mean():
    actors, fitness = torch.tensor([[9.0], [3.0], [-7.0], [2.0]]), torch.tensor([0.0, 5.0, 1.0, 8.0])
    mean, variance = cem_update(torch.tensor([1.0]), actors, fitness, floor=0.01)
    best = math.log(3) / math.log(4.5)  # ln(3/1) over ln(3/1) + ln(3/2)
    assert mean.item() == pytest.approx(2 * best + 3 * (1 - best))
    assert variance.item() == pytest.approx((1 * best + 4 * (1 - best)) / 2 + 0.01)
