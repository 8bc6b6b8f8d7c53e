"""Training rows: which transitions train which policy, and towards what.

There are three kinds, always in this order:

- own: every policy's own transitions;
- relabelled: followers' transitions that train the leader;
- coupling: the leader's transitions that train a follower.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch

from isaaclab_sapg.distributed import averaged
from isaaclab_sapg.ensemble.config.settings import AggregationCfg, AlgorithmCfg, CouplingCfg
from isaaclab_sapg.ensemble.models.actor_critic import ActorCritic
from isaaclab_sapg.ensemble.update import losses, targets

from .pieces import count_pieces
from .rollout import Rollout
from .transitions import LEADER

N_STEP = 3


class Targets(NamedTuple):
    """What rows are trained towards. Every field has the rows' shape."""

    values: torch.Tensor
    """The trained policy's value before the update."""
    returns: torch.Tensor
    advantages: torch.Tensor
    log_mu: torch.Tensor
    """log μ, the centre of the ratio's clip range. 0 except on relabelled rows under the centred clip."""


class Rows(NamedTuple):
    """``W`` whole windows of ``T`` rows. Each is an index into the storage and the policy that it trains."""

    envs: torch.Tensor
    policy_ids: torch.Tensor
    """Both ``[W]``, on the host."""
    targets: Targets
    counts: tuple[int, int, int]
    """How many windows are own, relabelled and coupling."""
    coupling_weight: float
    """How many coupling rows each drawn one stands for."""


def draw_relabelled(owners: torch.Tensor, num_policies: int, cfg: AggregationCfg, rng: torch.Generator) -> torch.Tensor:
    """Return the followers' environments whose windows train the leader: as many as the smallest block has."""
    if num_policies == 1 or cfg.weight == 0:
        return owners[:0]
    if cfg.source == "one":
        pool = (owners == torch.randint(1, num_policies, (), generator=rng)).nonzero().squeeze(1)
    else:
        pool = (owners != LEADER).nonzero().squeeze(1)
    return pool[torch.randperm(len(pool), generator=rng)[: len(owners) // num_policies]]


def draw_coupling(
    owners: torch.Tensor, num_policies: int, cfg: CouplingCfg, rng: torch.Generator
) -> tuple[torch.Tensor, torch.Tensor, float]:
    """Draw pairs of a leader's environment and a follower. Return both, and the inverse of the share drawn."""
    if cfg.beta == 0:
        return owners[:0], owners[:0], 1.0
    pairs = torch.cartesian_prod((owners == LEADER).nonzero().squeeze(1), torch.arange(1, num_policies))
    drawn = pairs[torch.randperm(len(pairs), generator=rng)[: math.ceil(cfg.fraction * len(pairs))]]
    return drawn[:, 0], drawn[:, 1], len(pairs) / len(drawn)


def own_targets(rollout: Rollout, values: torch.Tensor, bonus: torch.Tensor | float, cfg: AlgorithmCfg) -> Targets:
    """Return on-policy targets ``[T, N]`` from ``values`` ``[T + 1, N]``. ``bonus`` is added to the scaled reward."""
    rewards = targets.bootstrap_time_outs(
        cfg.reward_scale * rollout.rewards + bonus, rollout.time_outs, values, cfg.gamma
    )
    advantages = targets.gae(rewards, rollout.dones, values, cfg.gamma, cfg.lam)
    if cfg.value_target == "gae":
        returns = advantages + values[:-1]
    else:
        returns = targets.n_step_returns(rewards, rollout.dones, values, cfg.gamma, N_STEP)
    return Targets(values[:-1], returns, advantages, torch.zeros_like(returns))


def borrowed_targets(
    rollout: Rollout,
    network: ActorCritic,
    envs: torch.Tensor,
    policy_ids: torch.Tensor,
    cfg: AlgorithmCfg,
    centered: bool,
) -> Targets:
    """Return one-step targets ``[T, W]`` for windows that train another policy than the one that drove them.

    They use the environment's reward alone, and the values of the trained policy, also to bootstrap time-outs.
    """
    feed = rollout.windows(-1, envs, policy_ids, rollout.num_steps + 1)
    values = network.to_returns(network.value(feed))
    columns = envs.to(rollout.device)
    rewards = cfg.reward_scale * rollout.rewards[:, columns]
    rewards = targets.bootstrap_time_outs(rewards, rollout.time_outs[:, columns], values, cfg.gamma)
    returns = targets.n_step_returns(rewards, rollout.dones[:, columns], values, cfg.gamma, 1)
    log_mu = log_ratios(rollout, network, envs, policy_ids) if centered else torch.zeros_like(returns)
    return Targets(values[:-1], returns, returns - values[:-1], log_mu)


def log_ratios(rollout: Rollout, network: ActorCritic, envs: torch.Tensor, policy_ids: torch.Tensor) -> torch.Tensor:
    """Return log(π / π_behaviour) ``[T, W]`` for the actions in the windows of ``envs``."""
    columns = envs.to(rollout.device)
    mean, std = network.policy(rollout.windows(0, envs, policy_ids))
    return losses.log_prob(rollout.actions[:, columns], mean, std) - rollout.log_probs[:, columns]


def build_rows(
    rollout: Rollout, network: ActorCritic, owners: torch.Tensor, own: Targets, cfg: AlgorithmCfg, rng: torch.Generator
) -> Rows:
    """Add relabelled and coupling rows to the own rows. ``owners`` is each environment's policy, on the host."""
    relabelled = draw_relabelled(owners, cfg.num_policies, cfg.aggregation, rng)
    leaders = torch.full_like(relabelled, LEADER)
    coupled, followers, coupling_weight = draw_coupling(owners, cfg.num_policies, cfg.coupling, rng)
    parts = [own]
    for envs, policy_ids, centered in (
        (relabelled, leaders, cfg.aggregation.clip == "centered"),
        (coupled, followers, False),
    ):
        pieces = count_pieces(len(envs) * rollout.num_steps, cfg.micro_batch_size)
        for some_envs, their_ids in zip(envs.tensor_split(pieces), policy_ids.tensor_split(pieces), strict=True):
            if len(some_envs):
                parts.append(borrowed_targets(rollout, network, some_envs, their_ids, cfg, centered))
    return Rows(
        envs=torch.cat((torch.arange(len(owners)), relabelled, coupled)),
        policy_ids=torch.cat((owners, leaders, followers)),
        targets=Targets(*(torch.cat(fields, dim=1) for fields in zip(*parts, strict=True))),
        counts=(len(owners), len(relabelled), len(coupled)),
        coupling_weight=coupling_weight,
    )


def standardize_advantages(advantages: torch.Tensor, num_ppo: int, coupling_weight: float) -> torch.Tensor:
    """Standardise all rows together. Those from ``num_ppo`` on are coupling rows, and count for the undrawn too."""
    counts = advantages.new_ones(advantages.shape[-1])
    counts[num_ppo:] = coupling_weight
    return targets.standardize(advantages, counts)


def align_relabelled(advantages: torch.Tensor, num_own: int, num_ppo: int) -> torch.Tensor:
    """Shift the relabelled windows of ``advantages`` ``[T, W]`` to the own windows' mean over all ranks.

    While the critic lags a rising return, GAE sums its error over many steps and a one-step advantage has it once.
    Standardised together, the relabelled rows would all be negative. The centred clip moves with the leader, so it
    would let them push it further from the followers in every iteration.
    """
    own, relabelled, coupling = advantages.tensor_split((num_own, num_ppo), dim=1)
    return torch.cat((own, relabelled + averaged(own.mean() - relabelled.mean()), coupling), dim=1)


def normalize_rows(rows: Rows, network: ActorCritic, cfg: AlgorithmCfg) -> Rows:
    """Standardise the advantages, and put values and returns into the critic's units after updating those."""
    values, returns, advantages, log_mu = rows.targets
    num_own, num_ppo = rows.counts[0], sum(rows.counts[:2])
    if cfg.aggregation.clip == "centered" and num_ppo > num_own:
        advantages = align_relabelled(advantages, num_own, num_ppo)
    if not cfg.normalize_advantage_per_mini_batch:
        advantages = standardize_advantages(advantages, num_ppo, rows.coupling_weight)
    if normalizer := network.value_normalizer:
        normalizer.update(torch.cat((values[:, :num_ppo], returns[:, :num_ppo])).reshape(-1, 1))
        values, returns = normalizer(values), normalizer(returns)
    return rows._replace(targets=Targets(values, returns, advantages, log_mu))
