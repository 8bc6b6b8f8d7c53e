"""Scouting: followers seek new states while the leader makes no progress. It is this package's, and off by default.

A follower's advantage becomes (1 - α) A + α A_novelty. The leader takes over from a follower that does clearly better.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import Any, NamedTuple

import torch
from rsl_rl.modules import MLP, EmpiricalNormalization
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.algorithms.learner import EnvStep
from isaaclab_sapg.algorithms.report import LEADER
from isaaclab_sapg.core.distributed import averaged, summed, world_size
from isaaclab_sapg.core.validation import InputError

from .extension import Context, Extension
from .sapg import bootstrap_time_outs, gae
from .storage import Rollout, Rows
from .trainer import average_gradients

BINS = 32
LIMIT = 5.0
"""Observations and rewards are standardised, and bounded by this."""
GAMMA = 0.97
_HIDDEN_DIMS, _LEARNING_RATE = [32, 32], 3e-3


def bins_of(states: torch.Tensor) -> torch.Tensor:
    """Return the histogram's bin for each entry of ``states``, which lie within ±5."""
    return ((states / LIMIT + 1) * (BINS / 2)).long().clamp(max=BINS - 1)


def surprise(bins: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """Return -Σ_d log(1 + counts[bins[n, d], d]) ``[N]``: minus the log density, were the entries independent."""
    return -counts.float().log1p().gather(0, bins).sum(1)


def standardize_by_policy(x: torch.Tensor, policy_ids: torch.Tensor, num_policies: int) -> torch.Tensor:
    """Give each policy's columns of ``x`` ``[T, N]`` zero mean and unit deviation over all ranks."""

    def mean(values: torch.Tensor) -> torch.Tensor:
        columns = torch.stack((values.mean(0), torch.ones_like(values[0])))
        sums, sizes = summed(x.new_zeros(2, num_policies).index_add(1, policy_ids, columns))
        return (sums / sizes)[policy_ids]

    centered = x - mean(x)
    return centered / (mean(centered.square()).sqrt() + 1e-6)


class Novelty(nn.Module):
    """A histogram of each entry of the critic's vector observations, and a small critic of its own for their surprise.

    With that critic apart, the policies' values stay those of the task, and novelty needs no scale.
    """

    counts: torch.Tensor

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._cfg = context.cfg
        self._groups = [name for name in context.obs_groups["critic"] if context.obs[name].dim() == 2]
        if not self._groups:
            raise InputError("algorithm.scouting reads the critic's vector observations. Add one to obs_groups.critic.")
        size = sum(context.obs[name].shape[1] for name in self._groups)
        self.normalizer = EmpiricalNormalization(size)
        self.register_buffer("counts", torch.zeros(BINS, size, dtype=torch.long))
        self.critic = MLP(size, self._cfg.num_policies, _HIDDEN_DIMS, "elu").to(context.device)
        self.adam = torch.optim.Adam(self.critic.parameters(), lr=_LEARNING_RATE, fused=True)

    @torch.no_grad()
    def advantages(self, rollout: Rollout) -> torch.Tensor:
        """Count the rollout's states, and learn from them. Return advantages ``[T, N]``, standardised by policy."""
        steps, policies = rollout.observations.unbind(0), (rollout.policy_ids, self._cfg.num_policies)
        for obs in steps[1:]:  # A step at a time, so that the observations are never held twice.
            self.normalizer.update(self._joined(obs))
        seen = torch.zeros_like(self.counts)
        for obs in steps[1:]:
            bins = bins_of(self._states(obs))
            seen.scatter_add_(0, bins, bins.new_ones(()).expand_as(bins))
        self.counts += summed(seen)

        rewards = torch.stack([surprise(bins_of(self._states(obs)), self.counts) for obs in steps[1:]])
        # After an episode's end, the next state is not the action's doing. The factor keeps values near unit size.
        rewards = standardize_by_policy(rewards, *policies).clamp(-LIMIT, LIMIT) * ~rollout.dones * 3 * (1 - GAMMA)
        values = torch.stack([self._values(obs, rollout.policy_ids) for obs in steps])
        rewards = bootstrap_time_outs(rewards, rollout.time_outs, values, GAMMA)
        advantages = gae(rewards, rollout.dones, values, GAMMA, self._cfg.lam)
        for obs, returns in zip(steps[:-1], advantages + values[:-1], strict=True):
            self._fit(obs, rollout.policy_ids, returns)
        return standardize_by_policy(advantages, *policies)

    @torch.enable_grad()
    def _fit(self, obs: TensorDict, policy_ids: torch.Tensor, returns: torch.Tensor) -> None:
        self.adam.zero_grad()
        nn.functional.mse_loss(self._values(obs, policy_ids), returns).backward()
        average_gradients(self.critic.parameters(), self._cfg)
        self.adam.step()

    def _joined(self, obs: TensorDict) -> torch.Tensor:
        return torch.cat([obs[name] for name in self._groups], dim=1).float()

    def _states(self, obs: TensorDict) -> torch.Tensor:
        return self.normalizer(self._joined(obs)).clamp(-LIMIT, LIMIT)

    def _values(self, obs: TensorDict, policy_ids: torch.Tensor) -> torch.Tensor:
        return self.critic(self._states(obs)).gather(1, policy_ids[:, None]).squeeze(1)


_MIN_EPISODES = 10
RECENT = 0.25
"""The part of the run so far that counts as recent. A share, so that it suits short runs and long ones."""


class Fitness(NamedTuple):
    """Of each policy in one period. Both are ``[M]``, on the host."""

    mean: torch.Tensor
    variance: torch.Tensor
    """Of that mean."""


class FitnessPeriods:
    """Sums fitness until every policy has finished half as many episodes as it has environments, then starts anew."""

    def __init__(self, policy_ids: torch.Tensor, num_policies: int) -> None:
        self._policy_ids = policy_ids
        self._needed = max(len(policy_ids) // num_policies // 2, _MIN_EPISODES)
        self.totals = torch.zeros(3, num_policies, dtype=torch.float64)
        """Each policy's number of episodes, and their sum of fitness and of its square, on all ranks."""
        self._recent = torch.zeros_like(self.totals, device=policy_ids.device)
        """The same for this iteration and this rank."""

    def record(self, finished: torch.Tensor, fitness: torch.Tensor) -> None:
        counted = finished & fitness.isfinite()
        fitness = torch.where(counted, fitness, 0.0).double()
        self._recent = self._recent.index_add(1, self._policy_ids, torch.stack((counted, fitness, fitness.square())))

    def end_iteration(self) -> Fitness | None:
        """Return the period's result if it ends now."""
        self.totals, self._recent = self.totals + summed(self._recent).cpu(), torch.zeros_like(self._recent)
        episodes, sums, squares = self.totals
        if episodes.min() < self._needed * world_size():
            return None
        self.totals, mean = torch.zeros_like(self.totals), sums / episodes
        return Fitness(mean, (squares / episodes - mean.square()).clamp(min=0) / (episodes - 1))


class Progress:
    """The best fitness that the leader has had, over time."""

    def __init__(self) -> None:
        self._iterations: list[int] = []
        self._records: list[float] = []
        self._worst, self._latest = float("inf"), 0

    def add(self, iteration: int, fitness: float) -> None:
        self._worst, self._latest = min(self._worst, fitness), iteration
        if not self._records or fitness > self._records[-1]:
            self._iterations.append(iteration)
            self._records.append(fitness)

    @property
    def gain(self) -> float:
        """From the worst fitness to the best."""
        return self._records[-1] - self._worst if self._records else 0.0

    @property
    def recent_gain_fraction(self) -> float:
        """How much of the gain is recent: :data:`RECENT` for a steady rise, and 0 for a stall or no gain at all."""
        if self.gain == 0:
            return 0.0
        then = self._latest - RECENT * (self._latest - self._iterations[0])
        return (self._records[-1] - self._records[bisect_right(self._iterations, then) - 1]) / self.gain

    def save(self) -> list[Any]:
        return [list(self._iterations), list(self._records), self._worst, self._latest]

    def load(self, state: list[Any]) -> None:
        self._iterations, self._records, self._worst, self._latest = list(state[0]), list(state[1]), *state[2:]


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
        self.periods, self.progress = FitnessPeriods(context.policy_ids, context.cfg.num_policies), Progress()
        self.promotions = 0
        self._ladder = novelty_ladder(context.cfg.num_policies, self.cfg.strength).to(context.device)

    @property
    def exploration_weight(self) -> float:
        """max(0, 1 - recent_gain_fraction / stall): 1 while the leader makes no progress, and 0 while it does."""
        return max(1 - self.progress.recent_gain_fraction / self.cfg.stall, 0.0)

    def on_step(self, step: EnvStep) -> None:
        self.periods.record(step.finished, step.fitness)

    def on_rows(self, rollout: Rollout, rows: Rows) -> Rows:
        own, off_policy = rows.targets.advantages.tensor_split([rollout.num_envs], dim=1)
        own = mixed_advantages(
            own, self.novelty.advantages(rollout), self.exploration_weight * self._ladder[rollout.policy_ids]
        )
        return rows.with_advantages(torch.cat((own, off_policy), dim=1))

    def after_update(self, rollout: Rollout, iteration: int) -> None:
        if (fitness := self.periods.end_iteration()) is None:
            return
        self.progress.add(iteration, float(fitness.mean[LEADER]))
        if (best := successor(fitness, self.progress.gain)) != LEADER:
            self.promotions += 1
            for table in (*self.context.network.latent_tables(), *self.context.network.std_tables()):
                table[LEADER] = table[best]
                self.context.trainer.forget_rows(table, [LEADER])

    def log(self) -> dict[str, torch.Tensor | float]:
        return {"Scouting/urge": self.exploration_weight, "Scouting/promotions": self.promotions}

    def save(self) -> dict[str, Any]:
        return {
            "novelty": self.novelty.state_dict(),
            "optimizer": self.novelty.adam.state_dict(),
            "window": self.periods.totals.clone(),
            "progress": self.progress.save(),
            "promotions": self.promotions,
        }

    def load(self, state: dict[str, Any]) -> None:
        self.novelty.load_state_dict(state["novelty"])
        self.novelty.adam.load_state_dict(state["optimizer"])
        self.periods.totals = state["window"].cpu()
        self.progress.load(state["progress"])
        self.promotions = state["promotions"]
