"""CPO's reward for followers that can be told apart by what they see and do (CPO eq. 12)."""

from __future__ import annotations

from typing import Any

import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules import MLP
from torch.nn import functional as F

from isaaclab_sapg.ensemble.config.recipes import PAPER_MINIBATCH_STEPS
from isaaclab_sapg.ensemble.storage.rollout import Rollout
from isaaclab_sapg.ensemble.storage.transitions import LEADER
from isaaclab_sapg.ensemble.update.trainer import average_gradients

from .protocol import Context, Extension


def discriminator_reward(logits: torch.Tensor, policy_ids: torch.Tensor, scale: float) -> torch.Tensor:
    """Return λ_adv log D(own id | s, a) for followers and 0 for the leader. ``logits`` is ``[..., M]``."""
    log_probs = logits.log_softmax(-1).gather(-1, policy_ids[..., None]).squeeze(-1)
    return scale * log_probs * (policy_ids != LEADER)


class Discriminator(Extension):
    """Scores each fresh rollout, and only then trains on it. It reads the actor's vector observations, not images."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        cfg = self.cfg = context.cfg
        size = getattr(context.network.actor.model, "obs_dim", 0) + context.env.num_actions
        self.model = MLP(size, cfg.num_policies, cfg.discriminator.hidden_dims, "elu").to(context.device)
        # Not ``optimizer``: it makes one pass of its own, where that one would follow the policies' epochs.
        self.adam = torch.optim.Adam(self.model.parameters(), lr=cfg.learning_rate, fused=True)
        self._quality: dict[str, torch.Tensor | float] = {}

    def on_rewards(self, rollout: Rollout) -> None:
        labels = rollout.policy_ids.repeat(rollout.num_steps)
        size = self.cfg.micro_batch_size or PAPER_MINIBATCH_STEPS * rollout.num_envs
        logits = torch.cat([self.model(part) for part in self._samples(rollout).split(size)])
        self._quality = {
            "Ensemble/discriminator_loss": F.cross_entropy(logits, labels),
            "Ensemble/discriminator_accuracy": (logits.argmax(-1) == labels).float().mean(),
        }
        reward = discriminator_reward(logits, labels, self.cfg.discriminator.reward_scale)
        rollout.own_rewards += reward.view_as(rollout.rewards)

    def after_update(self, rollout: Rollout, iteration: int) -> None:
        """Make one shuffled pass over the rollout."""
        samples, labels = self._samples(rollout), rollout.policy_ids.repeat(rollout.num_steps)
        order = torch.randperm(len(labels), generator=self.context.rng).to(labels.device)
        for rows in order.tensor_split(max(rollout.num_steps // PAPER_MINIBATCH_STEPS, 1)):
            self.adam.zero_grad()
            for piece in rows.split(self.cfg.micro_batch_size or len(rows)):
                with torch.enable_grad():
                    (F.cross_entropy(self.model(samples[piece]), labels[piece], reduction="sum") / len(rows)).backward()
            average_gradients(self.model.parameters(), self.cfg)
            self.adam.step()

    def log(self) -> dict[str, torch.Tensor | float]:
        """Return the loss and the accuracy on data that it had not seen yet."""
        return self._quality

    def save(self) -> dict[str, Any]:
        return {"model": self.model.state_dict(), "optimizer": self.adam.state_dict()}

    def load(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.adam.load_state_dict(state["optimizer"])
        self.adam.param_groups[0]["lr"] = self.cfg.learning_rate

    def _samples(self, rollout: Rollout) -> torch.Tensor:
        actor, parts = self.context.network.actor.model, [rollout.actions]
        if getattr(actor, "obs_dim", 0):  # The base class's method joins and normalises, and runs no encoder.
            parts.insert(0, MLPModel.get_latent(actor, rollout.observations[:-1]))
        return torch.cat(parts, dim=-1).flatten(0, 1)
