"""CPO: Coupled Policy Optimization (Shitanda, Omura, Harada and Osa, 2026), arXiv:2603.01741.

CPO is SAPG with followers that stay close to the leader. Each follower F maximises its advantage subject to
KL(π_F ‖ π_L) ≤ ε_KL (eq. 9). It does so by imitating the better ones among the leader's actions::

    coupling loss of F = -E_L[exp(A_F / λ_f) log π_F(a | s)]                       (10)  coupling_loss
    loss = SAPG's loss + β Σ_F coupling loss of F                                  (11)  Coupling.on_loss
    advantage on F's own data = A_F - λ_r log(π_F / π_L)                           (25)  reverse_kl_advantages

A discriminator D names the policy y behind a sample, and rewards the followers for staying distinct::

    loss of D = -E[log D(y | s, a)]                                                (12)  discriminator_loss
    extra reward of F = λ_adv log D(F | s, a)                                      (12)  discriminator_reward
"""

from __future__ import annotations

import math
from typing import Any

import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules import MLP
from torch.nn import functional as F

from isaaclab_sapg.algorithms.report import LEADER

from .extension import Context, Extension
from .models.actor_critic import Output
from .sapg import Loss, surrogate_term, with_off_policy_rows
from .storage import Minibatch, Rollout, Rows
from .trainer import average_gradients

KIND = "coupling"
"""The leader's transitions, as rows that train a follower."""

MAX_WEIGHT = 100.0
_MINIBATCH_STEPS = 4
"""The discriminator's minibatch has so many rows for each environment, as in the paper."""


def coupling_loss(log_probs: torch.Tensor, advantages: torch.Tensor, temperature: float) -> torch.Tensor:
    """Return -min(exp(A / λ_f), 100) log π_follower(a) for actions of the leader (CPO eq. 10)."""
    return -(advantages / temperature).clamp(max=math.log(MAX_WEIGHT)).exp() * log_probs


def reverse_kl_advantages(
    advantages: torch.Tensor, log_probs: torch.Tensor, leader_log_probs: torch.Tensor, temperature: float | torch.Tensor
) -> torch.Tensor:
    """Return A - λ_r log(π_follower / π_leader) for a follower's own actions (CPO eq. 25)."""
    return advantages - temperature * (log_probs - leader_log_probs)


class Coupling(Extension):
    """The forward-KL term if β is above 0, and the reverse one if λ_r is."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.cfg = context.cfg.coupling

    def on_rows(self, rollout: Rollout, rows: Rows) -> Rows:
        """Draw pairs of a leader's environment and a follower."""
        if self.cfg.beta == 0:
            return rows
        leaders = (rollout.policy_ids_cpu == LEADER).nonzero().squeeze(1)
        pairs = torch.cartesian_prod(leaders, torch.arange(1, self.context.cfg.num_policies))
        order = torch.randperm(len(pairs), generator=self.context.rng)
        drawn = pairs[order[: math.ceil(self.cfg.fraction * len(pairs))]]
        share = len(drawn) / len(pairs)
        return with_off_policy_rows(rows, KIND, rollout, self.context.network, drawn, self.context.cfg, share)

    def on_loss(self, batch: Minibatch, output: Output, loss: Loss) -> None:
        if self.cfg.reverse_temperature:  # This replaces SAPG's term, because it changes the advantages in it.
            loss.add("surrogate", surrogate_term(batch, output, self._reverse(batch, output), self.context.cfg))
        if self.cfg.beta:
            rows = batch.rows(KIND)
            pull = coupling_loss(output.log_probs[rows], batch.targets.advantages[rows], self.cfg.temperature)
            # Divided by the PPO rows like the other terms, so that these are not diluted (CPO eq. 11).
            loss.add("coupling", batch.multiplicities[KIND] * pull.sum() / batch.num_ppo, self.cfg.beta)

    def _reverse(self, batch: Minibatch, output: Output) -> torch.Tensor:
        ppo, as_leader = slice(batch.num_ppo), torch.full_like(batch.policy_ids, LEADER)
        with torch.no_grad():
            leader = self.context.network.log_probs(batch.actor_feed._replace(policy_ids=as_leader), batch.actions)
        temperatures = self.cfg.reverse_temperature * (batch.policy_ids[ppo] != LEADER)
        return reverse_kl_advantages(batch.targets.advantages[ppo], output.log_probs[ppo], leader[ppo], temperatures)


def discriminator_loss(logits: torch.Tensor, policy_ids: torch.Tensor) -> torch.Tensor:
    """Return -log D(own id | s, a) ``[R]`` for ``logits`` ``[R, M]``."""
    return F.cross_entropy(logits, policy_ids, reduction="none")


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
        size = self.cfg.micro_batch_size or _MINIBATCH_STEPS * rollout.num_envs
        logits = torch.cat([self.model(part) for part in self._samples(rollout).split(size)])
        self._quality = {
            "Ensemble/discriminator_loss": discriminator_loss(logits, labels).mean(),
            "Ensemble/discriminator_accuracy": (logits.argmax(-1) == labels).float().mean(),
        }
        reward = discriminator_reward(logits, labels, self.cfg.discriminator.reward_scale)
        rollout.own_rewards += reward.view_as(rollout.rewards)

    def after_update(self, rollout: Rollout, iteration: int) -> None:
        """Make one shuffled pass over the rollout."""
        samples, labels = self._samples(rollout), rollout.policy_ids.repeat(rollout.num_steps)
        order = torch.randperm(len(labels), generator=self.context.rng).to(labels.device)
        for rows in order.tensor_split(max(rollout.num_steps // _MINIBATCH_STEPS, 1)):
            self.adam.zero_grad()
            for part in rows.split(self.cfg.micro_batch_size or len(rows)):
                with torch.enable_grad():
                    (discriminator_loss(self.model(samples[part]), labels[part]).sum() / len(rows)).backward()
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
