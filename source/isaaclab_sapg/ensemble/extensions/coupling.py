"""CPO's pull of the followers towards the leader."""

from __future__ import annotations

import math

import torch

from isaaclab_sapg.ensemble.models.actor_critic import Output
from isaaclab_sapg.ensemble.storage.rollout import Rollout
from isaaclab_sapg.ensemble.storage.rows import Rows
from isaaclab_sapg.ensemble.storage.transitions import LEADER
from isaaclab_sapg.ensemble.update.minibatches import Minibatch
from isaaclab_sapg.ensemble.update.objective import Loss, surrogate_term

from .protocol import Context, Extension

KIND = "coupling"
"""The leader's transitions, as rows that train a follower."""

MAX_WEIGHT = 100.0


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
        leaders = (rollout.owners == LEADER).nonzero().squeeze(1)
        pairs = torch.cartesian_prod(leaders, torch.arange(1, self.context.cfg.num_policies))
        order = torch.randperm(len(pairs), generator=self.context.rng)
        drawn = pairs[order[: math.ceil(self.cfg.fraction * len(pairs))]]
        return self.borrow(rollout, rows, KIND, drawn[:, 0], drawn[:, 1], len(drawn) / len(pairs))

    def on_loss(self, batch: Minibatch, output: Output, loss: Loss) -> None:
        if self.cfg.reverse_temperature:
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
