"""The loss of a minibatch, before any extension adds to it."""

from __future__ import annotations

import torch

from isaaclab_sapg.ensemble.config.settings import AlgorithmCfg
from isaaclab_sapg.ensemble.models.actor_critic import Output

from . import losses
from .minibatches import Minibatch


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


def ppo_loss(batch: Minibatch, output: Output, entropy_coefs: torch.Tensor, cfg: AlgorithmCfg) -> Loss:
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
        loss.add("bounds", (batch.weights * losses.bounds_loss(output.mean[ppo])).mean(), cfg.bounds_loss_coef)
    return loss


def surrogate_term(batch: Minibatch, output: Output, advantages: torch.Tensor, cfg: AlgorithmCfg) -> torch.Tensor:
    """Return the clipped policy loss of the PPO rows, for these advantages of theirs."""
    ppo = slice(batch.num_ppo)
    log_mu = batch.targets.log_mu[ppo]
    center = batch.behaviour_log_probs[ppo] + log_mu
    return (
        batch.weights * losses.surrogate_loss(output.log_probs[ppo], center, log_mu, advantages, cfg.clip_param)
    ).mean()


def value_term(batch: Minibatch, output: Output, cfg: AlgorithmCfg) -> torch.Tensor:
    """Return the value loss of the PPO rows."""
    ppo, clip = slice(batch.num_ppo), cfg.clip_param if cfg.use_clipped_value_loss else None
    errors = losses.value_loss(output.value[ppo], batch.targets.values[ppo], batch.targets.returns[ppo], clip)
    return (batch.weights * errors).mean()
