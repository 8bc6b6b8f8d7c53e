"""The papers' loss terms, one function each. They return one value per row, and actions are the last axis."""

from __future__ import annotations

import math

import torch

MAX_LOG_RATIO = 20.0
"""Keeps the ratio between two distant policies, and the gradient norm, finite in float32."""
MAX_CENTER = 100.0
"""Cap on μ, which is the weight of a relabelled row under the centred clip."""
MAX_COUPLING_WEIGHT = 100.0
ACTION_BOUND = 1.1

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def log_prob(actions: torch.Tensor, mean: torch.Tensor, std: torch.Tensor) -> torch.Tensor:
    """Return log π(a) for a diagonal Gaussian."""
    return -(0.5 * ((actions - mean) / std).square() + std.log() + _LOG_SQRT_2PI).sum(-1)


def entropy(std: torch.Tensor) -> torch.Tensor:
    """Return a diagonal Gaussian's entropy."""
    return (std.log() + 0.5 + _LOG_SQRT_2PI).sum(-1)


def gaussian_kl(mean_p: torch.Tensor, std_p: torch.Tensor, mean_q: torch.Tensor, std_q: torch.Tensor) -> torch.Tensor:
    """Return KL(p ‖ q) between diagonal Gaussians."""
    variance_ratio = (std_p / std_q).square()
    return 0.5 * (variance_ratio + ((mean_p - mean_q) / std_q).square() - 1 - variance_ratio.log()).sum(-1)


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


def coupling_loss(log_probs: torch.Tensor, advantages: torch.Tensor, temperature: float) -> torch.Tensor:
    """Return -min(exp(A / λ_f), 100) log π_follower(a) for actions of the leader (CPO eq. 10)."""
    return -(advantages / temperature).clamp(max=math.log(MAX_COUPLING_WEIGHT)).exp() * log_probs


def reverse_kl_advantages(
    advantages: torch.Tensor, log_probs: torch.Tensor, leader_log_probs: torch.Tensor, temperature: float | torch.Tensor
) -> torch.Tensor:
    """Return A - λ_r log(π_follower / π_leader) for a follower's own actions (CPO eq. 25)."""
    return advantages - temperature * (log_probs - leader_log_probs)
