"""rsl_rl's symmetry: training on mirrored rows, and a loss for acting alike in mirrored states."""

from __future__ import annotations

import torch
from rsl_rl.extensions import Symmetry
from torch.nn import functional as F

from isaaclab_sapg.algorithms.ensemble.extension import Context, Extension
from isaaclab_sapg.algorithms.ensemble.models.actor_critic import Output
from isaaclab_sapg.algorithms.ensemble.models.conditioning import ModelInput
from isaaclab_sapg.algorithms.ensemble.sapg import Loss, surrogate_term, value_term
from isaaclab_sapg.algorithms.ensemble.storage import OWN, RELABELLED, Minibatch, Targets


class SymmetryLoss(Extension):
    """Built from ``algorithm.symmetry_cfg``. A mirrored row trains the same policy as its original."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.cfg = Symmetry(context.env, **context.cfg.symmetry_cfg or {})

    def on_loss(self, batch: Minibatch, output: Output, loss: Loss) -> None:
        cfg, count, network = self.cfg, batch.num_ppo, self.context.network
        # The user's function returns the rows that it was given, followed by each mirror image of them.
        given = batch.actions[:count] if cfg.use_data_augmentation else None
        obs, actions = cfg.data_augmentation_func(env=cfg.env, obs=batch.critic_feed.obs, actions=given)
        images = len(obs) // count - 1
        feed = ModelInput(obs[count:], batch.critic_feed.policy_ids.repeat(images))
        if cfg.use_data_augmentation:
            mirrored = _mirrored(batch, feed, actions[count:], images)
            its_output = network(feed, feed, mirrored.actions)
            in_mirror = network.actions(feed, its_output)
            terms = {
                "surrogate": surrogate_term(mirrored, its_output, mirrored.targets.advantages, self.context.cfg),
                "value": value_term(mirrored, its_output, self.context.cfg),
            }
            for name, term in terms.items():  # As in rsl_rl, these two become means over originals and images.
                loss.terms[name] = (loss.terms[name] + images * term) / (images + 1)
        else:
            with torch.set_grad_enabled(cfg.use_mirror_loss):
                in_mirror = network.actor(feed)
        with torch.no_grad():
            original = network.actions(batch.actor_feed, output)[:count].detach()
        wanted = cfg.data_augmentation_func(env=cfg.env, obs=None, actions=original)[1]
        weight = cfg.mirror_loss_coeff if cfg.use_mirror_loss else 0.0
        loss.add("symmetry", F.mse_loss(in_mirror, wanted[count:]), weight)


def _mirrored(batch: Minibatch, feed: ModelInput, actions: torch.Tensor, images: int) -> Minibatch:
    """Return the mirror images of the PPO rows, each with its original's probability, targets and weight."""

    def repeated(field: torch.Tensor) -> torch.Tensor:
        return field[: batch.num_ppo].repeat(images)

    targets = Targets(*(repeated(field) for field in batch.targets))
    sizes = {OWN: len(actions), RELABELLED: 0}
    return Minibatch(
        feed, feed, actions, repeated(batch.behaviour_log_probs), targets, repeated(batch.weights), sizes, {}
    )
