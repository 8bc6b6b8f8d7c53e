"""CPO's classifier, which names the policy behind an observation and an action (CPO eq. 12)."""

from __future__ import annotations

from typing import Any

import torch
from rsl_rl.modules import MLP
from torch.nn import functional as F

from isaaclab_sapg.ensemble.config.recipes import PAPER_MINIBATCH_STEPS
from isaaclab_sapg.ensemble.config.settings import AlgorithmCfg
from isaaclab_sapg.ensemble.storage.rollout import Rollout
from isaaclab_sapg.ensemble.storage.transitions import LEADER
from isaaclab_sapg.ensemble.update.trainer import average_gradients


def discriminator_reward(logits: torch.Tensor, policy_ids: torch.Tensor, scale: float) -> torch.Tensor:
    """Return λ_adv log D(own id | s, a) for followers and 0 for the leader. ``logits`` is ``[..., M]``."""
    log_probs = logits.log_softmax(-1).gather(-1, policy_ids[..., None]).squeeze(-1)
    return scale * log_probs * (policy_ids != LEADER)


class Discriminator:
    """Scores each fresh rollout, and only then trains on it."""

    def __init__(self, cfg: AlgorithmCfg, input_dim: int, device: str) -> None:
        self.scale = cfg.discriminator.reward_scale
        self._cfg = cfg
        self.model = MLP(input_dim, cfg.num_policies, cfg.discriminator.hidden_dims, "elu").to(device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=cfg.learning_rate, fused=True)

    def score(self, rollout: Rollout) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        """Return the reward ``[T, N]``, and the loss and accuracy on this unseen data."""
        samples, labels = self._examples(rollout)
        size = self._cfg.micro_batch_size or PAPER_MINIBATCH_STEPS * rollout.num_envs
        logits = torch.cat([self.model(part) for part in samples.split(size)])
        quality = {"loss": F.cross_entropy(logits, labels), "accuracy": (logits.argmax(-1) == labels).float().mean()}
        return discriminator_reward(logits, labels, self.scale).view_as(rollout.rewards), quality

    def fit(self, rollout: Rollout, rng: torch.Generator) -> None:
        """Make one shuffled pass over the rollout."""
        samples, labels = self._examples(rollout)
        order = torch.randperm(len(labels), generator=rng).to(labels.device)
        for rows in order.tensor_split(max(rollout.num_steps // PAPER_MINIBATCH_STEPS, 1)):
            self.optimizer.zero_grad()
            for piece in rows.split(self._cfg.micro_batch_size or len(rows)):
                (F.cross_entropy(self.model(samples[piece]), labels[piece], reduction="sum") / len(rows)).backward()
            average_gradients(self.model, self._cfg)
            self.optimizer.step()

    def state_dict(self) -> dict[str, Any]:
        return {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])

    @staticmethod
    def _examples(rollout: Rollout) -> tuple[torch.Tensor, torch.Tensor]:
        samples = torch.cat((rollout.inputs[0][:-1], rollout.actions), dim=-1)
        return samples.flatten(0, 1), rollout.policy_ids.repeat(rollout.num_steps)
