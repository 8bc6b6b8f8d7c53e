"""Selection and mutation, on plain numbers."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

_WORST, _BEST, _OUTLIERS = 0.125, 0.3, 0.2
"""The shares of the population that may be replaced, that may be copied, and that the spread leaves out."""
_LEAD_IN_DEVIATIONS, _LEAD_IN_FITNESS = 0.5, 0.05

MUTABLE = (
    *("reward_scale", "learning_rate", "desired_kl", "max_grad_norm", "entropy_coef", "value_loss_coef"),
    *("bounds_loss_coef", "clip_param", "num_learning_epochs", "gamma"),
)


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
