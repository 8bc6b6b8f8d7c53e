"""The policies' fitness over consecutive windows, and whether the leader's still rises."""

from __future__ import annotations

from bisect import bisect_right
from typing import Any, NamedTuple

import torch

from isaaclab_sapg.distributed import summed, world_size

_MIN_EPISODES = 10
RECENT = 0.25
"""The part of the run so far that counts as recent. A share, so that it suits short runs and long ones."""


class Fitness(NamedTuple):
    """Of each policy in one window. Both are ``[M]``, on the host."""

    mean: torch.Tensor
    variance: torch.Tensor
    """Of that mean."""


class Windows:
    """A window closes when every policy has finished half as many episodes in it as it has environments."""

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
        """Return the open window's result if it closes now."""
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
    def recent_share(self) -> float:
        """How much of the gain is recent: :data:`RECENT` for a steady rise, and 0 for a stall or no gain at all."""
        if self.gain == 0:
            return 0.0
        then = self._latest - RECENT * (self._latest - self._iterations[0])
        return (self._records[-1] - self._records[bisect_right(self._iterations, then) - 1]) / self.gain

    def save(self) -> list[Any]:
        return [list(self._iterations), list(self._records), self._worst, self._latest]

    def load(self, state: list[Any]) -> None:
        self._iterations, self._records, self._worst, self._latest = list(state[0]), list(state[1]), *state[2:]
