"""The loss terms that all algorithms share, one function each. They return one value per row."""

from __future__ import annotations

import math

import torch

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
