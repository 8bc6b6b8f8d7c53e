"""The whole loss of a minibatch."""

from __future__ import annotations

import torch

from isaaclab_sapg.ensemble.config.settings import AlgorithmCfg
from isaaclab_sapg.ensemble.models.actor_critic import Output
from isaaclab_sapg.ensemble.storage.transitions import LEADER

from . import losses
from .minibatches import Minibatch


def minibatch_loss(
    output: Output,
    batch: Minibatch,
    entropy_coefs: torch.Tensor,
    leader_log_probs: torch.Tensor | None,
    cfg: AlgorithmCfg,
) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    """Return the loss (EPO eq. 5, CPO eq. 11) and its unweighted terms.

    Every term is a sum over rows, divided by the number of own and relabelled rows. An own row weighs 1, a
    relabelled row λ and a coupling row β.

    Args:
        output: The network's present output for the rows.
        batch: The rows.
        entropy_coefs: Each policy's entropy coefficient. Shape ``[M]``.
        leader_log_probs: The leader's for the rows' actions, without gradient, if the reverse-KL term is on.
        cfg: The weights.
    """
    ppo, coupling = slice(batch.num_ppo), slice(batch.num_ppo, None)
    policy_ids = batch.actor_feed.policy_ids[ppo]
    old_values, returns, advantages, log_mu = batch.targets
    log_probs = losses.log_prob(batch.actions, output.mean, output.std)

    ppo_advantages = advantages[..., ppo]
    if leader_log_probs is not None:
        temperatures = cfg.coupling.reverse_temperature * (policy_ids != LEADER)
        ppo_advantages = losses.reverse_kl_advantages(
            ppo_advantages, log_probs[..., ppo], leader_log_probs[..., ppo], temperatures
        )
    center = batch.behaviour_log_probs[..., ppo] + log_mu[..., ppo]
    value_clip = cfg.clip_param if cfg.use_clipped_value_loss else None
    weights = batch.weights

    surrogate = losses.surrogate_loss(log_probs[..., ppo], center, log_mu[..., ppo], ppo_advantages, cfg.clip_param)
    value = losses.value_loss(output.value[..., ppo], old_values[..., ppo], returns[..., ppo], value_clip)
    entropy = losses.entropy(output.std[..., ppo, :])
    terms = {"surrogate": (weights * surrogate).mean(), "value": (weights * value).mean(), "entropy": entropy.mean()}
    loss = (
        terms["surrogate"]
        + cfg.value_loss_coef * terms["value"]
        - (weights * entropy_coefs[policy_ids] * entropy).mean()
    )
    if cfg.bounds_loss_coef:
        terms["bounds"] = (weights * losses.bounds_loss(output.mean[..., ppo, :])).mean()
        loss = loss + cfg.bounds_loss_coef * terms["bounds"]
    if cfg.coupling.beta:
        pull = losses.coupling_loss(log_probs[..., coupling], advantages[..., coupling], cfg.coupling.temperature)
        terms["coupling"] = batch.coupling_weight * pull.sum() / surrogate.numel()
        loss = loss + cfg.coupling.beta * terms["coupling"]
    return loss, terms
