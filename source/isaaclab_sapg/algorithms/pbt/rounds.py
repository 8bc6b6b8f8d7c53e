"""PBT's rounds: when the learners are compared, which are replaced, and how their settings mutate."""

from __future__ import annotations

import copy
import math
import statistics
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

import torch

from isaaclab_sapg.algorithms.ensemble.algorithm import Ensemble

from .cfg import PbtCfg

_REWARD = "reward."
_WEIGHTS = {"actor": True, "critic": True, "optimizer": True, "curriculum": False}


class Replacement(NamedTuple):
    iteration: int
    learner: int
    source: int
    """Whose weights it has now: its donor's, or its own."""


class Rounds:
    """Every rank has the same fitness and the same random stream, and so comes to the same result."""

    def __init__(self, cfg: PbtCfg, learners: list[Ensemble]) -> None:
        self._cfg, self._learners = cfg, learners
        self.rng = Random(torch.initial_seed())
        self.count = 0
        self.lineage: list[Replacement] = []
        self.reward_factors = [dict.fromkeys(cfg.mutate_rewards, 1.0) for _ in learners]
        """For each learner, what multiplies the task's weight of each reward term."""
        self._last_round = 0
        self._safe_until = [cfg.warmup] * len(learners)
        """These two are in steps of one learner."""

    def hyperparameters(self, learner: int) -> dict[str, float]:
        """Return the present values of the keys that mutate."""
        settings = {key: getattr(self._learners[learner], key) for key in self._cfg.mutate or ()}
        return settings | {_REWARD + name: factor for name, factor in self.reward_factors[learner].items()}

    def is_due(self, steps: int) -> bool:
        return steps >= max(self._last_round + self._cfg.interval, self._cfg.warmup)

    def hold(self, fitness: list[float], steps: int, iteration: int) -> list[Replacement]:
        """Hold a round, and return the replacements that changed anything."""
        self.count, self._last_round, changed = self.count + 1, steps, []
        for candidate, donor, takes_weights in select(fitness, self.rng):
            if steps < self._safe_until[candidate]:
                continue
            before = self.hyperparameters(candidate)
            after = inherited(before, self.hyperparameters(donor), self._cfg.mutation_rate, self.rng)
            learner = self._learners[candidate]
            if takes_weights:
                learner.load(copy.deepcopy(self._learners[donor].save()), _WEIGHTS, strict=True)
                learner.states = [None if state is None else torch.zeros_like(state) for state in learner.states]
            self._tune(candidate, after)
            if takes_weights or after != before:
                self._safe_until[candidate] = steps + self._cfg.grace
                changed.append(Replacement(iteration, candidate, donor if takes_weights else candidate))
        self.lineage += changed
        return changed

    def save(self) -> dict[str, Any]:
        return {
            "rng": self.rng.getstate(),
            "count": self.count,
            "lineage": [tuple(replacement) for replacement in self.lineage],
            "last_round": self._last_round,
            "safe_until": list(self._safe_until),
            "hyperparameters": [self.hyperparameters(index) for index in range(len(self._learners))],
        }

    def load(self, state: dict[str, Any]) -> None:
        self.rng.setstate(state["rng"])
        self.count, self.lineage = state["count"], [Replacement(*entry) for entry in state["lineage"]]
        self._last_round, self._safe_until = state["last_round"], list(state["safe_until"])
        for learner, values in enumerate(state["hyperparameters"]):
            self._tune(learner, values)

    def _tune(self, learner: int, values: dict[str, float]) -> None:
        for key, value in values.items():
            if key.startswith(_REWARD):
                self.reward_factors[learner][key.removeprefix(_REWARD)] = value
            else:
                setattr(self._learners[learner], key, value)


_WORST, _BEST, _OUTLIERS = 0.125, 0.3, 0.2
"""The shares of the population that may be replaced, that may be copied, and that the spread leaves out."""
_LEAD_IN_DEVIATIONS, _LEAD_IN_FITNESS = 0.5, 0.05


class Match(NamedTuple):
    """One of the worst learners, and the one of the best that it is compared with."""

    candidate: int
    donor: int
    takes_weights: bool


def select(fitness: Sequence[float], rng: Random) -> list[Match]:
    """Return a match for each of the worst learners. It takes its donor's weights only if that leads clearly."""
    size = len(fitness)
    ranking = sorted(rng.sample(range(size), size), key=fitness.__getitem__)  # Worst first. Ties fall at random.
    spread = statistics.pstdev(fitness[learner] for learner in ranking[math.floor(_OUTLIERS * size) :])
    matches = []
    for candidate in ranking[: math.ceil(_WORST * size)]:
        donor = rng.choice(ranking[-math.ceil(_BEST * size) :])
        needed = max(_LEAD_IN_DEVIATIONS * spread, _LEAD_IN_FITNESS * abs(fitness[donor]))
        matches.append(Match(candidate, donor, fitness[donor] - fitness[candidate] > needed))
    return matches


def inherited(own: Mapping[str, float], donors: Mapping[str, float], rate: float, rng: Random) -> dict[str, float]:
    """Return either learner's hyperparameters, with equal chance, after each has mutated with the chance ``rate``."""
    start = rng.choice((own, donors))
    return {key: mutated(key, value, rng) if rng.random() < rate else value for key, value in start.items()}


def mutated(key: str, value: float, rng: Random) -> float:
    """Return the value a step up or down, with equal chance."""
    sign = rng.choice((-1, 1))
    if key == "num_learning_epochs":
        return min(max(value + sign, 1), 8)
    if key == "gamma":  # The horizon 1 / (1 - γ) is what matters.
        return max(1 - (1 - value) * rng.uniform(1.1, 1.2) ** sign, 0.0)
    value *= rng.uniform(1.1, 1.5) ** sign
    return min(max(value, 0.01), 0.3) if key == "clip_param" else value
