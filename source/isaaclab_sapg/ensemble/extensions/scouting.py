"""Followers seek new states while the leader makes no progress, and the leader takes over from one that finds more."""

from __future__ import annotations

from typing import Any

import torch

from isaaclab_sapg.distributed import averaged
from isaaclab_sapg.ensemble.metrics.progress import Fitness, Progress, Windows
from isaaclab_sapg.ensemble.storage.rollout import Rollout
from isaaclab_sapg.ensemble.storage.rows import Rows
from isaaclab_sapg.ensemble.storage.transitions import LEADER

from .novelty import Novelty
from .protocol import Context, EnvStep, Extension

_MIN_DEVIATIONS, _MIN_SHARE_OF_GAIN = 3.0, 0.1


def novelty_ladder(num_policies: int, strength: float) -> torch.Tensor:
    """Return each policy's share of novelty ``[M]``: none for a leader, and from half of ``strength`` to all of it.

    A policy without followers has to scout itself.
    """
    followers = torch.linspace(strength, strength / 2, max(num_policies - 1, 1)).flip(0)
    return followers if num_policies == 1 else torch.cat((torch.zeros(1), followers))


def mixed_advantages(advantages: torch.Tensor, novelty: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
    """Return (1 - α) A + α A_novelty ``[T, N]`` for ``shares`` α ``[N]``, with A_novelty given A's mean and spread."""
    mean = averaged(advantages.mean())
    spread = averaged((advantages - mean).square().mean()).sqrt()
    return advantages.lerp(mean + spread * novelty, shares)


def successor(fitness: Fitness, gain: float) -> int:
    """Return the best follower if its lead is beyond chance, and large beside ``gain``, or else the leader."""
    best = int(fitness.mean.argmax())
    chance = _MIN_DEVIATIONS * (fitness.variance[best] + fitness.variance[LEADER]).sqrt()
    return best if fitness.mean[best] - fitness.mean[LEADER] > max(float(chance), _MIN_SHARE_OF_GAIN * gain) else LEADER


class Scouting(Extension):
    """Only the followers' own rows get novelty, so the leader is trained for the task's reward alone."""

    loads_with = "iteration"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.cfg = context.cfg.scouting
        self.novelty = Novelty(context)
        self.windows, self.progress = Windows(context.policy_ids, context.cfg.num_policies), Progress()
        self.promotions = 0
        self._ladder = novelty_ladder(context.cfg.num_policies, self.cfg.strength).to(context.device)

    @property
    def urge(self) -> float:
        """From 1 while the leader shows no progress, as at the start, to 0 once ``stall`` of its gain is recent."""
        return max(1 - self.progress.recent_share / self.cfg.stall, 0.0)

    def on_step(self, step: EnvStep) -> None:
        self.windows.record(step.finished, step.fitness)

    def on_rows(self, rollout: Rollout, rows: Rows) -> Rows:
        own, borrowed = rows.targets.advantages.tensor_split([rollout.num_envs], dim=1)
        own = mixed_advantages(own, self.novelty.advantages(rollout), self.urge * self._ladder[rollout.policy_ids])
        return rows.with_advantages(torch.cat((own, borrowed), dim=1))

    def after_update(self, rollout: Rollout, iteration: int) -> None:
        if (fitness := self.windows.end_iteration()) is None:
            return
        self.progress.add(iteration, float(fitness.mean[LEADER]))
        if (best := successor(fitness, self.progress.gain)) != LEADER:
            self.promotions += 1
            for table in (*self.context.network.latent_tables(), *self.context.network.std_tables()):
                table[LEADER] = table[best]
                self.context.trainer.forget_rows(table, [LEADER])

    def log(self) -> dict[str, torch.Tensor | float]:
        return {"Scouting/urge": self.urge, "Scouting/promotions": self.promotions}

    def save(self) -> dict[str, Any]:
        return {
            "novelty": self.novelty.state_dict(),
            "optimizer": self.novelty.adam.state_dict(),
            "window": self.windows.totals.clone(),
            "progress": self.progress.save(),
            "promotions": self.promotions,
        }

    def load(self, state: dict[str, Any]) -> None:
        self.novelty.load_state_dict(state["novelty"])
        self.novelty.adam.load_state_dict(state["optimizer"])
        self.windows.totals = state["window"].cpu()
        self.progress.load(state["progress"])
        self.promotions = state["promotions"]
