"""Measures how far apart the policies are (CPO eq. 5, table 2 and figure 4), on samples small enough to be cheap."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch

from isaaclab_sapg.algorithms.report import LEADER

from .models.actor_critic import ActorCritic, Params
from .sapg import log_ratios
from .storage import ACTOR, OWN, Rollout, Rows

_KL_WINDOWS = 8


class Divergence(NamedTuple):
    scalars: dict[str, torch.Tensor]
    kl_matrix: torch.Tensor | None
    """``[M, M]``, in the iterations that measure it."""


def measure(
    rollout: Rollout, network: ActorCritic, num_policies: int, iteration: int, rng: torch.Generator
) -> Divergence:
    """Take the diagnostics of a fresh rollout."""
    if num_policies == 1:
        return Divergence({}, None)
    scalars = {f"Ensemble/{name}": value for name, value in measure_ratios(rollout, network, rng).items()}
    is_due = iteration % kl_interval(rollout.num_envs, num_policies) == 0
    return Divergence(scalars, measure_kl(rollout, network, num_policies, rng) if is_due else None)


def ratio_statistics(log_ratio: torch.Tensor, leader_share: float) -> dict[str, torch.Tensor]:
    """Return mean |1 - w| over followers' rows, and the effective sample size (Σw)² / (n Σw²) over all rows.

    Args:
        log_ratio: log w = log(π_leader / π_behaviour) for a sample of the followers' rows.
        leader_share: The share of all rows that are the leader's own, where w = 1.
    """
    ratio = log_ratio.double().clamp(max=80).exp()
    mean, mean_square = (leader_share + (1 - leader_share) * power.mean() for power in (ratio, ratio.square()))
    return {"ratio_deviation": (1 - ratio).abs().mean().float(), "ess": (mean.square() / mean_square).float()}


def kl_matrix(network: ActorCritic, params: Params, num_policies: int) -> torch.Tensor:
    """Return the mean KL(π_i ‖ π_j) at ``[i, j]``. ``params`` has each policy in turn, at the same states."""
    lines = []
    for own in zip(*(param.chunk(num_policies) for param in params), strict=True):
        against_all = network.kl(tuple(torch.cat([param] * num_policies) for param in own), params)
        lines.append(against_all.view(num_policies, -1).mean(dim=1))
    return torch.stack(lines).clamp(min=0).fill_diagonal_(0)


def kl_interval(num_envs: int, num_policies: int) -> int:
    """Return the iterations between KL matrices, so that they add at most 5% to the rollout's rows."""
    return max(10, num_policies, math.ceil(20 * _KL_WINDOWS * num_policies / num_envs))


def measure_ratios(rollout: Rollout, network: ActorCritic, rng: torch.Generator) -> dict[str, torch.Tensor]:
    """Return :func:`ratio_statistics` from a sixteenth of the windows, and at least 32, drawn from all followers."""
    acting_ids = rollout.policy_ids_cpu
    pool = (acting_ids != LEADER).nonzero().squeeze(1)
    envs = pool[torch.randperm(len(pool), generator=rng)[: max(32, len(acting_ids) // 16)]]
    log_ratio = log_ratios(rollout, network, envs, torch.full_like(envs, LEADER))
    return ratio_statistics(log_ratio, 1 - len(pool) / len(acting_ids))


def measure_kl(rollout: Rollout, network: ActorCritic, num_policies: int, rng: torch.Generator) -> torch.Tensor:
    """Return :func:`kl_matrix` at the states of a few windows drawn from the whole rollout."""
    envs = torch.randperm(rollout.num_envs, generator=rng)[:_KL_WINDOWS]
    policy_ids = torch.arange(num_policies).repeat_interleave(len(envs))
    return kl_matrix(
        network, network.params(rollout.windows(ACTOR, envs.repeat(num_policies), policy_ids)), num_policies
    )


def explained_variance(rows: Rows) -> torch.Tensor:
    """Return 1 - Var(target - V) / Var(target) over the own rows: 1 for a perfect critic, and 0 for a constant one."""
    values, returns = (x[:, : rows.counts[OWN]] for x in (rows.targets.values, rows.targets.returns))
    return 1 - (returns - values).var(correction=0) / returns.var(correction=0).clamp(min=1e-12)


def noise_by_policy(rollout: Rollout, num_policies: int) -> torch.Tensor:
    """Return the mean deviation of each Gaussian policy's actions. Shape ``[M]``."""
    stds = rollout.params[1].mean(dim=(0, 2))
    sums = stds.new_zeros(num_policies, 2).index_add(
        0, rollout.policy_ids, torch.stack((stds, torch.ones_like(stds)), 1)
    )
    return sums[:, 0] / sums[:, 1]
