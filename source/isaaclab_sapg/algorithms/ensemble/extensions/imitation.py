"""Imitation of a teacher at the start of a run, on the policies' own states (DAgger; Ross, Gordon and Bagnell 2011)."""

from __future__ import annotations

import torch

from isaaclab_sapg.algorithms.ensemble.extension import Context, Extension
from isaaclab_sapg.algorithms.ensemble.models.actor_critic import Output
from isaaclab_sapg.algorithms.ensemble.sapg import Loss
from isaaclab_sapg.algorithms.ensemble.storage import Minibatch, Rollout
from isaaclab_sapg.core.env_hooks import TEACHER
from isaaclab_sapg.core.validation import InputError


class Imitation(Extension):
    """Pulls every policy's action towards the observation group ``teacher``, with a weight that falls to zero."""

    loads_with = "actor"
    share: torch.Tensor

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if TEACHER not in context.obs.keys() or context.obs[TEACHER].shape[1:] != (context.env.num_actions,):  # noqa: SIM118
            raise InputError(
                f"Imitation needs an observation group '{TEACHER}' with an action for each environment. Add one to the"
                " task, or set algorithm.imitation.weight=0."
            )
        self.register_buffer("share", torch.ones(()))  # It is saved, so a trained policy is not pulled back.

    def on_loss(self, batch: Minibatch, output: Output, loss: Loss) -> None:
        errors = self.context.network.actions(batch.actor_feed, output) - batch.obs[TEACHER]
        error = errors[: batch.num_ppo].square().sum(1).mean()
        loss.add("teacher_error", error, 0.0)
        loss.add("imitation", self.share.square() * error, self.context.cfg.imitation.weight)

    def after_update(self, rollout: Rollout, iteration: int) -> None:
        self.share.sub_(1 / self.context.cfg.imitation.iterations).clamp_(min=0)
