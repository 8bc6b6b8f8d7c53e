"""SAPG: Split and Aggregate Policy Gradients (Singla, Agarwal and Pathak, 2024), arXiv:2407.20230.

The environments are split among M policies. Each follower F does PPO on its own data. The leader L does too, and also
trains on the data of one random follower. As the CPO paper states it in its equations 2 to 4, with
``ppo(ρ, A) = -min(ρ A, clip(ρ, 1 - ε, 1 + ε) A)``::

    loss of L = E_L[ppo(π_L / π_L_old, A_L)] + λ E_F[ppo(π_L / π_F_old, A_L)]      (2, 4)
    loss of F = E_F[ppo(π_F / π_F_old, A_F)]                                       (3, 4)

Here the second term's samples are the ``relabelled`` rows, so one formula serves all three: :func:`surrogate_loss`,
summed in :func:`sapg_loss`. The SAPG and EPO papers print that term with its clip range centred on
``μ = π_L_old / π_F_old``, which is ``aggregation.clip=centered``. The critic's targets are (EPO eq. 6, 8)::

    own rows:          the GAE return, or r_t + γ r_t+1 + γ² r_t+2 + γ³ V(s_t+3)
    relabelled rows:   r_t + γ V_L(s_t+1)

Shapes: ``rewards`` and ``dones`` are ``[T, W]`` for W windows. ``values`` is ``[T + 1, W]``, and ends with the value of
the state after the window.
"""

from __future__ import annotations

import math
from collections.abc import Collection

import torch

from isaaclab_sapg.algorithms.report import LEADER
from isaaclab_sapg.core.distributed import averaged, summed

from .cfg import AggregationCfg, EnsembleCfg
from .models.actor_critic import ActorCritic, Output
from .models.recurrence import take
from .storage import ACTOR, CRITIC, OWN, RELABELLED, Minibatch, Rollout, Rows, Targets, count_micro_batches

MAX_LOG_RATIO = 20.0
"""Keeps the ratio between two distant policies, and the gradient norm, finite in float32."""
MAX_CENTER = 100.0
"""Cap on μ, which is the weight of a relabelled row under the centred clip."""
ACTION_BOUND = 1.1


def entropy_ladder(num_policies: int, base: float, scale: float) -> torch.Tensor:
    """Return each policy's entropy coefficient ``[M]``: ``base`` for the leader, rising by ``scale / 2`` in all."""
    return base + 0.5 * scale * torch.arange(num_policies) / max(num_policies - 1, 1)


def surrogate_loss(
    log_probs: torch.Tensor, center_log_probs: torch.Tensor, log_mu: torch.Tensor, advantages: torch.Tensor, clip: float
) -> torch.Tensor:
    """Return -min(ρ A, clip(ρ, μ(1 - ε), μ(1 + ε)) A), for ρ = π / π_behaviour (EPO eq. 2, 4).

    That equals μ times PPO's loss on π / π_center, where π_center = μ π_behaviour. With μ = 1 it is PPO's loss,
    and SAPG's on relabelled rows.
    """
    ratio = (log_probs - center_log_probs).clamp(max=MAX_LOG_RATIO).exp()
    mu = log_mu.clamp(max=math.log(MAX_CENTER)).exp()
    return mu * torch.max(-advantages * ratio, -advantages * ratio.clamp(1 - clip, 1 + clip))


def value_loss(
    values: torch.Tensor, old_values: torch.Tensor, returns: torch.Tensor, clip: float | None
) -> torch.Tensor:
    """Return the squared error (EPO eq. 7, 9), or with ``clip`` the worse of that and a clipped prediction's."""
    error = (values - returns).square()
    if clip is None:
        return error
    return torch.max(error, (old_values + (values - old_values).clamp(-clip, clip) - returns).square())


def bounds_loss(mean: torch.Tensor) -> torch.Tensor:
    """Return Σ max(|mean| - 1.1, 0)²."""
    return (mean.abs() - ACTION_BOUND).clamp(min=0).square().sum(-1)


class Loss:
    """A weighted sum of named terms. Each is a scalar, and is logged without its weight as ``Loss/<name>``."""

    def __init__(self) -> None:
        self.terms: dict[str, torch.Tensor] = {}
        self.weights: dict[str, float] = {}

    def add(self, name: str, term: torch.Tensor, weight: float = 1.0) -> None:
        """Add a term, or replace the one of that name. With a weight of 0 it is only logged."""
        self.terms[name], self.weights[name] = term, weight

    def total(self) -> torch.Tensor:
        return torch.stack([weight * self.terms[name] for name, weight in self.weights.items() if weight]).sum()


def sapg_loss(batch: Minibatch, output: Output, entropy_coefs: torch.Tensor, cfg: EnsembleCfg) -> Loss:
    """Return the loss of the own and the relabelled rows (EPO eq. 5).

    Every term is a mean over those rows, in which an own row weighs 1 and a relabelled one λ. ``entropy_coefs`` ``[M]``
    are the policies' entropy coefficients.
    """
    ppo, loss = slice(batch.num_ppo), Loss()
    entropy = output.entropy[ppo]
    loss.add("surrogate", surrogate_term(batch, output, batch.targets.advantages[ppo], cfg))
    loss.add("value", value_term(batch, output, cfg), cfg.value_loss_coef)
    loss.add("entropy", entropy.mean(), 0.0)
    loss.add("entropy_bonus", (batch.weights * entropy_coefs[batch.policy_ids[ppo]] * entropy).mean(), -1.0)
    if cfg.bounds_loss_coef:
        loss.add("bounds", (batch.weights * bounds_loss(output.mean[ppo])).mean(), cfg.bounds_loss_coef)
    return loss


def surrogate_term(batch: Minibatch, output: Output, advantages: torch.Tensor, cfg: EnsembleCfg) -> torch.Tensor:
    """Return the clipped policy loss of the PPO rows, for these advantages of theirs."""
    ppo = slice(batch.num_ppo)
    log_mu = batch.targets.log_mu[ppo]
    center = batch.behaviour_log_probs[ppo] + log_mu
    return (batch.weights * surrogate_loss(output.log_probs[ppo], center, log_mu, advantages, cfg.clip_param)).mean()


def value_term(batch: Minibatch, output: Output, cfg: EnsembleCfg) -> torch.Tensor:
    """Return the value loss of the PPO rows."""
    ppo, clip = slice(batch.num_ppo), cfg.clip_param if cfg.use_clipped_value_loss else None
    errors = value_loss(output.value[ppo], batch.targets.values[ppo], batch.targets.returns[ppo], clip)
    return (batch.weights * errors).mean()


def bootstrap_time_outs(
    rewards: torch.Tensor, time_outs: torch.Tensor, values: torch.Tensor, gamma: float
) -> torch.Tensor:
    """Add γ V(s_t) where an episode was cut short. V(s_t) stands in for the next state, which the reset hides."""
    return rewards + gamma * values[:-1] * time_outs


def n_step_returns(
    rewards: torch.Tensor, dones: torch.Tensor, values: torch.Tensor, gamma: float, steps: int
) -> torch.Tensor:
    """Return Σ_{k<n} γ^k r_{t+k} + γ^n V(s_{t+n}), cut short at an episode's or the window's end (EPO eq. 6, 8)."""
    discounts = gamma * ~dones
    returns = values[:-1]
    for _ in range(steps):
        returns = rewards + discounts * torch.cat((returns[1:], values[-1:]))
    return returns


def gae(rewards: torch.Tensor, dones: torch.Tensor, values: torch.Tensor, gamma: float, lam: float) -> torch.Tensor:
    """Return generalised advantage estimates."""
    advantages = n_step_returns(rewards, dones, values, gamma, 1) - values[:-1]
    decay = gamma * lam * ~dones
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += decay[step] * advantages[step + 1]
    return advantages


def standardize(x: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """Return ``x`` ``[..., W]`` with zero mean and unit sample deviation over all ranks.

    Column w counts ``counts[w]`` times.
    """
    counts = counts.expand_as(x)
    total, weighted_sum = summed(torch.stack((counts.sum(), (counts * x).sum())))
    centered = x - weighted_sum / total
    return centered / ((summed((counts * centered.square()).sum()) / (total - 1).clamp(min=1)).sqrt() + 1e-8)


N_STEP = 3


def ppo_rows(
    rollout: Rollout, network: ActorCritic, values: torch.Tensor, cfg: EnsembleCfg, rng: torch.Generator
) -> Rows:
    """Return the own and the relabelled rows. ``values`` ``[T + 1, N]`` are those of the policies that acted."""
    acting_ids = rollout.policy_ids_cpu
    rows = Rows(
        torch.arange(len(acting_ids)), acting_ids, own_targets(rollout, values, cfg), {OWN: len(acting_ids)}, {OWN: 1.0}
    )
    envs = draw_relabelled(acting_ids, cfg.num_policies, cfg.aggregation, rng)
    leaders = torch.full_like(envs, LEADER)
    centered = cfg.aggregation.clip == "centered"
    return rows.extended(RELABELLED, envs, leaders, off_policy_targets(rollout, network, envs, leaders, cfg, centered))


def draw_relabelled(
    acting_ids: torch.Tensor, num_policies: int, cfg: AggregationCfg, rng: torch.Generator
) -> torch.Tensor:
    """Return the followers' environments whose windows train the leader: as many as the smallest block has."""
    if num_policies == 1 or cfg.weight == 0:
        return acting_ids[:0]
    if cfg.source == "one":
        pool = (acting_ids == torch.randint(1, num_policies, (), generator=rng)).nonzero().squeeze(1)
    else:
        pool = (acting_ids != LEADER).nonzero().squeeze(1)
    return pool[torch.randperm(len(pool), generator=rng)[: len(acting_ids) // num_policies]]


def own_targets(rollout: Rollout, values: torch.Tensor, cfg: EnsembleCfg) -> Targets:
    """Return on-policy targets ``[T, N]`` from ``values`` ``[T + 1, N]``."""
    rewards = bootstrap_time_outs(rollout.rewards + rollout.own_rewards, rollout.time_outs, values, cfg.gamma)
    advantages = gae(rewards, rollout.dones, values, cfg.gamma, cfg.lam)
    if cfg.value_target == "gae":
        returns = advantages + values[:-1]
    else:
        returns = n_step_returns(rewards, rollout.dones, values, cfg.gamma, N_STEP)
    return Targets(values[:-1], returns, advantages, torch.zeros_like(returns))


def off_policy_targets(
    rollout: Rollout,
    network: ActorCritic,
    envs: torch.Tensor,
    policy_ids: torch.Tensor,
    cfg: EnsembleCfg,
    centered: bool = False,
) -> Targets:
    """Return one-step targets ``[T, W]`` for windows that train another policy than the one that drove them.

    They leave out the acting policy's own rewards, and use the trained policy's values, also to bootstrap time-outs.
    """
    if len(envs) == 0:
        return Targets(*rollout.rewards.new_zeros(4, rollout.num_steps, 0))
    # No pass is larger than a minibatch either, so that this never sets the peak of memory.
    per_minibatch = math.ceil(len(envs) * cfg.num_mini_batches / rollout.num_envs)
    count = min(max(count_micro_batches(len(envs) * rollout.num_steps, cfg.micro_batch_size), per_minibatch), len(envs))
    parts = list(zip(envs.tensor_split(count), policy_ids.tensor_split(count), strict=True))
    length = rollout.num_steps + 1
    by_window = torch.cat([network.value(rollout.windows(CRITIC, *part, length)) for part in parts])
    values = network.to_returns(by_window.view(-1, length).T)

    columns = envs.to(rollout.device)
    rewards = bootstrap_time_outs(rollout.rewards[:, columns], rollout.time_outs[:, columns], values, cfg.gamma)
    returns = n_step_returns(rewards, rollout.dones[:, columns], values, cfg.gamma, 1)
    log_mu = torch.zeros_like(returns)
    if centered:
        log_mu = torch.cat([log_ratios(rollout, network, *part) for part in parts], dim=1)
    return Targets(values[:-1], returns, returns - values[:-1], log_mu)


def log_ratios(rollout: Rollout, network: ActorCritic, envs: torch.Tensor, policy_ids: torch.Tensor) -> torch.Tensor:
    """Return log(π / π_behaviour) ``[T, W]`` for the actions in the windows of ``envs``."""
    positions = rollout.positions(envs)
    log_probs = network.log_probs(rollout.windows(ACTOR, envs, policy_ids), take(rollout.actions, positions))
    return (log_probs - take(rollout.log_probs, positions)).view(len(envs), -1).T


def standardize_advantages(
    advantages: torch.Tensor, sizes: dict[str, int], multiplicities: dict[str, float]
) -> torch.Tensor:
    """Standardise all kinds together. ``sizes`` divide the last axis. A drawn row counts for the undrawn too."""
    counts = torch.cat([advantages.new_full((size,), multiplicities[kind]) for kind, size in sizes.items()])
    return standardize(advantages, counts)


def shift_advantages(advantages: torch.Tensor, counts: dict[str, int], kinds: Collection[str]) -> torch.Tensor:
    """Shift each of these kinds of ``advantages`` ``[T, W]`` to the own windows' mean over all ranks.

    While the critic lags the return, GAE sums its error over many steps and a one-step advantage has it once.
    Standardised together, the off-policy rows would all have one sign and the own rows lean to the other. That says
    nothing about the actions, but under a clip it moves the policies, and uses up the step's KL budget.
    """
    parts = dict(zip(counts, advantages.split(list(counts.values()), dim=1), strict=True))
    for kind in kinds:
        if counts[kind]:
            parts[kind] = parts[kind] + averaged(parts[OWN].mean() - parts[kind].mean())
    return torch.cat(list(parts.values()), dim=1)


def normalize_rows(rows: Rows, network: ActorCritic, cfg: EnsembleCfg) -> Rows:
    """Standardise the advantages, and put values and returns into the critic's units after updating those."""
    values, returns, advantages, log_mu = rows.targets
    shifted = {"all": list(rows.counts)[1:], "relabelled": [RELABELLED], "nothing": []}[cfg.advantage_shift]
    advantages = shift_advantages(advantages, rows.counts, shifted)
    if not cfg.normalize_advantage_per_mini_batch:
        advantages = standardize_advantages(advantages, rows.counts, rows.multiplicities)
    if normalizer := network.value_normalizer:
        normalizer.update(torch.cat((values[:, : rows.num_ppo], returns[:, : rows.num_ppo])).reshape(-1, 1))
        values, returns = normalizer(values), normalizer(returns)
    return rows._replace(targets=Targets(values, returns, advantages, log_mu))


def with_off_policy_rows(
    rows: Rows, kind: str, rollout: Rollout, network: ActorCritic, pairs: torch.Tensor, cfg: EnsembleCfg, share: float
) -> Rows:
    """Return ``rows`` with a new kind. ``pairs`` ``[W, 2]`` has environments, and the policies that they train."""
    envs, policy_ids = pairs.unbind(1)
    return rows.extended(kind, envs, policy_ids, off_policy_targets(rollout, network, envs, policy_ids, cfg), 1 / share)
