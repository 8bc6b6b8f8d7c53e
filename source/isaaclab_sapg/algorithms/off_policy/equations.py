"""The equations of the off-policy learners, as pure functions.

With R and γ^k from the replay buffer, a′ the policy's next action and Q̄ the target critics::

    SAC (Haarnoja et al., 2018)    y = R + γ^k (min Q̄(s′, a′) - α log π(a′ | s′))
                                   loss of the actor = α log π(a | s) - min Q(s, a)
                                   loss of log α = α (entropy - target entropy)
    PQL (Li et al., 2023)          the same with α = 0, a deterministic actor, and clipped noise on a′
    FlashSAC (arXiv:2604.04539)    SAC, where y is a distribution over fixed atoms
    CEM-RL (Pourchot and Sigaud, 2019)    μ′ = Σ w_i θ_i,  v′ = mean of w_i (θ_i - μ)² + floor
"""

from __future__ import annotations

import math

import torch
from torch.nn import functional as F


def squashed_sample(
    mean: torch.Tensor, log_std: torch.Tensor, noise: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return a = tanh(μ + σ ε) ``[B, A]``, and log π(a) ``[B]`` with the Jacobian of tanh."""
    raw = mean + log_std.exp() * noise
    gaussian = -0.5 * noise.square() - log_std - 0.5 * math.log(2 * math.pi)
    log_slope = 2 * (math.log(2) - raw - F.softplus(-2 * raw))  # log(1 - tanh²), finite where tanh rounds to 1.
    return raw.tanh(), (gaussian - log_slope).sum(-1)


def target_entropy(num_actions: int, std: float | None) -> float:
    """Return the entropy of a Gaussian with this deviation, or without one SAC's usual -A."""
    return -num_actions if std is None else num_actions / 2 * math.log(2 * math.pi * math.e * std**2)


def project_onto_atoms(values: torch.Tensor, probs: torch.Tensor, atoms: torch.Tensor) -> torch.Tensor:
    """Return the distribution ``[B, K]`` over ``atoms`` ``[K]`` for one with ``probs`` at ``values``, both ``[B, K]``.

    Each value is clipped to the atoms' range, and its probability is divided between the two nearest atoms.
    """
    last = len(atoms) - 1
    position = ((values - atoms[0]) / (atoms[-1] - atoms[0]) * last).clamp(0, last)
    lower = position.floor().clamp(max=last - 1)
    upper_share, index = position - lower, lower.long()
    projected = torch.zeros_like(probs).scatter_add_(1, index, probs * (1 - upper_share))
    return projected.scatter_add_(1, index + 1, probs * upper_share)


def cem_update(
    mean: torch.Tensor, actors: torch.Tensor, fitness: torch.Tensor, floor: torch.Tensor | float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the next mean and variance ``[D]`` from the better half of ``actors`` ``[P, D]``."""
    count = len(actors) // 2
    elites = actors[fitness.argsort(descending=True, stable=True)[:count]]
    weights = torch.log((count + 1) / torch.arange(1, count + 1, device=mean.device))
    weights = weights / weights.sum()
    return weights @ elites, weights @ (elites - mean).square() / count + floor
