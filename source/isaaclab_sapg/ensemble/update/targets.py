"""Advantages and value targets.

Shapes: ``rewards`` and ``dones`` are ``[T, W]``. ``values`` is ``[T + 1, W]`` and ends with the value of the state
after the window.
"""

from __future__ import annotations

import torch

from isaaclab_sapg.distributed import summed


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
