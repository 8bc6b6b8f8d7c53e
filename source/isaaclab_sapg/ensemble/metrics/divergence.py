"""How far apart the policies are (CPO table 2 and figure 4), estimated from samples small enough to be cheap."""

from __future__ import annotations

import math

import torch

from isaaclab_sapg.ensemble.models.actor_critic import ActorCritic
from isaaclab_sapg.ensemble.storage.rollout import Rollout
from isaaclab_sapg.ensemble.storage.rows import log_ratios
from isaaclab_sapg.ensemble.storage.transitions import LEADER

_KL_WINDOWS = 8


def ratio_statistics(log_ratio: torch.Tensor, leader_share: float) -> dict[str, torch.Tensor]:
    """Return mean |1 - w| over followers' rows, and the effective sample size (Σw)² / (n Σw²) over all rows.

    Args:
        log_ratio: log w = log(π_leader / π_behaviour) for a sample of the followers' rows.
        leader_share: The share of all rows that are the leader's own, where w = 1.
    """
    ratio = log_ratio.double().clamp(max=80).exp()
    mean, mean_square = (leader_share + (1 - leader_share) * power.mean() for power in (ratio, ratio.square()))
    return {"ratio_deviation": (1 - ratio).abs().mean().float(), "ess": (mean.square() / mean_square).float()}


def kl_matrix(means: torch.Tensor, stds: torch.Tensor) -> torch.Tensor:
    """Return the mean KL(π_i ‖ π_j) at ``[i, j]``, from each policy's Gaussians ``[M, S, A]`` at the same states."""
    num_states = means.shape[1]
    # Expanding the square turns the M² comparisons into matrix products.
    mean, variance = means.double().flatten(1), stds.double().square().flatten(1)
    precision, log_variance = 1 / variance, variance.log().sum(1)
    squares = (
        (variance + mean.square()) @ precision.T - 2 * mean @ (mean * precision).T + (mean.square() * precision).sum(1)
    )
    twice = squares - mean.shape[1] + log_variance - log_variance[:, None]
    return (twice / (2 * num_states)).clamp(min=0).fill_diagonal_(0).float()


def kl_interval(num_envs: int, num_policies: int) -> int:
    """Return the iterations between KL matrices, so that they add at most 5% to the rollout's rows."""
    return max(10, num_policies, math.ceil(20 * _KL_WINDOWS * num_policies / num_envs))


def measure_ratios(
    rollout: Rollout, network: ActorCritic, owners: torch.Tensor, rng: torch.Generator
) -> dict[str, torch.Tensor]:
    """Return :func:`ratio_statistics` from a sixteenth of the windows, and at least 32, drawn from all followers."""
    pool = (owners != LEADER).nonzero().squeeze(1)
    envs = pool[torch.randperm(len(pool), generator=rng)[: max(32, len(owners) // 16)]]
    log_ratio = log_ratios(rollout, network, envs, torch.full_like(envs, LEADER))
    return ratio_statistics(log_ratio, 1 - len(pool) / len(owners))


def measure_kl(rollout: Rollout, network: ActorCritic, num_policies: int, rng: torch.Generator) -> torch.Tensor:
    """Return :func:`kl_matrix` at the states of a few windows drawn from the whole rollout."""
    envs = torch.randperm(rollout.num_envs, generator=rng)[:_KL_WINDOWS]
    policy_ids = torch.arange(num_policies).repeat_interleave(len(envs))
    gaussians = network.policy(rollout.windows(0, envs.repeat(num_policies), policy_ids))
    means, stds = (x.transpose(0, 1).reshape(num_policies, -1, x.shape[-1]) for x in gaussians)
    return kl_matrix(means, stds)
