"""Which trials each comparison needs, and its table."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from isaaclab_sapg.experiments.report.statistics import mean_estimate

from .ledger import Ledger
from .protocol import GRID, NUM_ENVS, PROBLEMS, TUNING_SEEDS, Tuning
from .trials import PPO, Trial

Scores = dict[tuple[str, int], dict[str, list[float]]]
"""By task and number of environments, and then by method: one score for each seed."""


@dataclass
class Plan:
    """What is compared."""

    tasks: Sequence[str]
    methods: Sequence[str]
    seeds: Sequence[int]
    sizes: Sequence[int]
    """Numbers of environments. Tuning is always done with :data:`NUM_ENVS`."""
    changes: str = ""
    """They apply to every method but the baseline."""
    iterations: int | None = None
    """In place of each task's own budget."""

    def trials(self, task: str, method: str, tuning: Tuning, num_envs: int, seeds: Sequence[int]) -> list[Trial]:
        changes, iterations = self.changes * (method != PPO), self.iterations or PROBLEMS[task].iterations
        return [Trial(task, method, changes, *tuning, num_envs, iterations, seed) for seed in seeds]


def best_tuning(plan: Plan, ledger: Ledger, task: str, method: str, seeds: Sequence[int]) -> Tuning:
    """Return the grid's point with the highest mean score on these seeds."""
    grid = {tuning: plan.trials(task, method, tuning, NUM_ENVS, seeds) for tuning in GRID}
    ledger.complete(trial for trials in grid.values() for trial in trials)
    return max(grid, key=lambda tuning: fmean(ledger.scores[trial] for trial in grid[tuning]))


def choose_tuning(plan: Plan, ledger: Ledger, task: str, method: str, settings: str) -> Tuning:
    """Return rsl_rl's ``default`` settings, those tuned for ``ppo``, or the method's ``own``.

    With ``hindsight``, PPO has the point that is best on the reported seeds themselves, and the others the default.
    """
    if settings == "hindsight" and method == PPO:
        return best_tuning(plan, ledger, task, method, plan.seeds)
    if settings in ("default", "hindsight"):
        return Tuning()
    return best_tuning(plan, ledger, task, method if settings == "own" else PPO, TUNING_SEEDS)


def compare(plan: Plan, ledger: Ledger, settings: str) -> Scores:
    """Score every method on the reported seeds, with the settings of :func:`choose_tuning`."""
    scores: Scores = {}
    for task in plan.tasks:
        tunings = {method: choose_tuning(plan, ledger, task, method, settings) for method in plan.methods}
        for size in plan.sizes:
            trials = {method: plan.trials(task, method, tuning, size, plan.seeds) for method, tuning in tunings.items()}
            ledger.complete(trial for some in trials.values() for trial in some)
            scores[task, size] = {method: [ledger.scores[trial] for trial in some] for method, some in trials.items()}
    return scores


def over_all_tasks(scores: Scores, size: int) -> dict[str, list[float]]:
    """Return each seed's mean over the tasks of its score as a share of a good policy's."""
    tasks = {task: by_method for (task, num_envs), by_method in scores.items() if num_envs == size}
    shares = {
        method: [[score / PROBLEMS[task].solved for score in tasks[task][method]] for task in tasks]
        for method in next(iter(tasks.values()))
    }
    return {method: [fmean(seed) for seed in zip(*rows, strict=True)] for method, rows in shares.items()}


def table_rows(scores: Scores) -> list[dict[str, str | int]]:
    """Return a row of means and intervals for each task and size, and one over all tasks."""
    sizes = dict.fromkeys(size for _, size in scores)
    rows = dict(scores)
    if len(scores) > len(sizes):
        rows |= {("all tasks", size): over_all_tasks(scores, size) for size in sizes}
    return [
        {"task": task, **({"envs": size} if len(sizes) > 1 else {}), **{m: _cell(x) for m, x in by_method.items()}}
        for (task, size), by_method in rows.items()
    ]


def _cell(samples: list[float]) -> str:
    mean, _, high = mean_estimate(samples)
    return f"{mean:z.2f}" if math.isnan(high) else f"{mean:z.2f} ± {high - mean:.2f}"
