"""Turns a rollout into rows: each policy's own, and those that one policy borrows from another."""

from __future__ import annotations

import math
from collections.abc import Collection

import torch

from isaaclab_sapg.distributed import averaged
from isaaclab_sapg.ensemble.config.settings import AggregationCfg, AlgorithmCfg
from isaaclab_sapg.ensemble.models.actor_critic import ActorCritic
from isaaclab_sapg.ensemble.models.recurrence import take
from isaaclab_sapg.ensemble.storage.pieces import count_pieces
from isaaclab_sapg.ensemble.storage.rollout import Rollout
from isaaclab_sapg.ensemble.storage.rows import OWN, RELABELLED, Rows, Targets
from isaaclab_sapg.ensemble.storage.transitions import LEADER

from . import targets

N_STEP = 3


def ppo_rows(
    rollout: Rollout, network: ActorCritic, values: torch.Tensor, cfg: AlgorithmCfg, rng: torch.Generator
) -> Rows:
    """Return the own and the relabelled rows. ``values`` ``[T + 1, N]`` are those of the policies that acted."""
    owners = rollout.owners
    rows = Rows(torch.arange(len(owners)), owners, own_targets(rollout, values, cfg), {OWN: len(owners)}, {OWN: 1.0})
    envs = draw_relabelled(owners, cfg.num_policies, cfg.aggregation, rng)
    leaders = torch.full_like(envs, LEADER)
    centered = cfg.aggregation.clip == "centered"
    return rows.extended(RELABELLED, envs, leaders, borrowed_targets(rollout, network, envs, leaders, cfg, centered))


def draw_relabelled(owners: torch.Tensor, num_policies: int, cfg: AggregationCfg, rng: torch.Generator) -> torch.Tensor:
    """Return the followers' environments whose windows train the leader: as many as the smallest block has."""
    if num_policies == 1 or cfg.weight == 0:
        return owners[:0]
    if cfg.source == "one":
        pool = (owners == torch.randint(1, num_policies, (), generator=rng)).nonzero().squeeze(1)
    else:
        pool = (owners != LEADER).nonzero().squeeze(1)
    return pool[torch.randperm(len(pool), generator=rng)[: len(owners) // num_policies]]


def own_targets(rollout: Rollout, values: torch.Tensor, cfg: AlgorithmCfg) -> Targets:
    """Return on-policy targets ``[T, N]`` from ``values`` ``[T + 1, N]``."""
    rewards = targets.bootstrap_time_outs(rollout.rewards + rollout.own_rewards, rollout.time_outs, values, cfg.gamma)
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
    centered: bool = False,
) -> Targets:
    """Return one-step targets ``[T, W]`` for windows that train another policy than the one that drove them.

    They leave out the acting policy's own rewards, and use the trained policy's values, also to bootstrap time-outs.
    """
    if len(envs) == 0:
        return Targets(*rollout.rewards.new_zeros(4, rollout.num_steps, 0))
    # No pass is larger than a minibatch either, so that this never sets the peak of memory.
    per_minibatch = math.ceil(len(envs) * cfg.num_mini_batches / rollout.num_envs)
    count = min(max(count_pieces(len(envs) * rollout.num_steps, cfg.micro_batch_size), per_minibatch), len(envs))
    pieces = list(zip(envs.tensor_split(count), policy_ids.tensor_split(count), strict=True))
    length = rollout.num_steps + 1
    by_window = torch.cat([network.value(rollout.windows(-1, *piece, length)) for piece in pieces])
    values = network.to_returns(by_window.view(-1, length).T)

    columns = envs.to(rollout.device)
    rewards = targets.bootstrap_time_outs(rollout.rewards[:, columns], rollout.time_outs[:, columns], values, cfg.gamma)
    returns = targets.n_step_returns(rewards, rollout.dones[:, columns], values, cfg.gamma, 1)
    log_mu = torch.zeros_like(returns)
    if centered:
        log_mu = torch.cat([log_ratios(rollout, network, *piece) for piece in pieces], dim=1)
    return Targets(values[:-1], returns, returns - values[:-1], log_mu)


def log_ratios(rollout: Rollout, network: ActorCritic, envs: torch.Tensor, policy_ids: torch.Tensor) -> torch.Tensor:
    """Return log(π / π_behaviour) ``[T, W]`` for the actions in the windows of ``envs``."""
    positions = rollout.positions(envs)
    log_probs = network.log_probs(rollout.windows(0, envs, policy_ids), take(rollout.actions, positions))
    return (log_probs - take(rollout.log_probs, positions)).view(len(envs), -1).T


def standardize_advantages(
    advantages: torch.Tensor, sizes: dict[str, int], multiplicities: dict[str, float]
) -> torch.Tensor:
    """Standardise all kinds together. ``sizes`` divide the last axis. A drawn row counts for the undrawn too."""
    counts = torch.cat([advantages.new_full((size,), multiplicities[kind]) for kind, size in sizes.items()])
    return targets.standardize(advantages, counts)


def shift_advantages(advantages: torch.Tensor, counts: dict[str, int], kinds: Collection[str]) -> torch.Tensor:
    """Shift each of these kinds of ``advantages`` ``[T, W]`` to the own windows' mean over all ranks.

    While the critic lags the return, GAE sums its error over many steps and a one-step advantage has it once.
    Standardised together, the borrowed rows would all have one sign and the own rows lean to the other. That says
    nothing about the actions, but under a clip it moves the policies, and uses up the step's KL budget.
    """
    parts = dict(zip(counts, advantages.split(list(counts.values()), dim=1), strict=True))
    for kind in kinds:
        if counts[kind]:
            parts[kind] = parts[kind] + averaged(parts[OWN].mean() - parts[kind].mean())
    return torch.cat(list(parts.values()), dim=1)


def normalize_rows(rows: Rows, network: ActorCritic, cfg: AlgorithmCfg) -> Rows:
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
