"""Compares the groups of each task after the same number of environment steps."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from isaaclab_sapg.runs.folder import checkpoint_path

from . import statistics
from .evaluations import check_evaluated_alike
from .groups import START, Group, group_runs
from .runs import ESS, RATIO_DEVIATION, Run
from .statistics import Estimate

_EVALUATE = "To compare the scores, run evaluate with one --tolerance, and report with --evaluated."


class Row(NamedTuple):
    """A group's line in the final table. Only finished runs count."""

    group: Group
    scores: list[float]
    tolerances: tuple[float, ...] = ()
    """At which the scores were earned, if the task has one [m]."""
    mean: float = math.nan
    deviation: float = math.nan
    iqm: Estimate = Estimate(math.nan)
    ess: float = math.nan
    ratio_deviation: float = math.nan
    p_value: float = math.nan
    """Against the best group."""
    is_marked: bool = False
    """Whether it is the best, or not significantly different from the best, as in the CPO paper's table."""

    @property
    def tolerance(self) -> float:
        return _mean(self.tolerances)


@dataclass
class Comparison:
    task: str
    metric: str
    groups: list[Group]
    rows: list[Row]
    steps: int
    """After which every score is taken."""
    notes: list[str]
    """What the reader must know of how the rows were scored and ranked."""
    is_ranked: bool = True
    """Whether the rows' scores measure the same thing."""


def compare(runs: list[Run], metric: str | None, steps: int | None = None) -> list[Comparison]:
    """Return one comparison per task, by ``metric`` or else by the task's own.

    Without ``steps``, a task's runs are scored where the shortest of them ends.
    """
    comparisons = []
    for task in sorted({run.task for run in runs}):
        own = [run for run in runs if run.task == task]
        chosen = metric or next((run.settings["env.metric"] for run in own if "env.metric" in run.settings), "return")
        if groups := group_runs([run for run in own if run.iterations], chosen):
            comparisons.append(_compare_groups(task, chosen, groups, steps))
    return comparisons


def _compare_groups(task: str, metric: str, groups: list[Group], steps: int | None) -> Comparison:
    runs = [run for group in groups for run in group.runs]
    finished, notes = [run for run in runs if run.is_finished], []
    if steps is None:
        scored = [run for run in finished if not math.isnan(run.score(metric))]
        shortest = min(scored or finished or runs, key=lambda run: run.env_steps)
        steps = shortest.env_steps
        if scored and any(run.env_steps >= steps + run.steps_per_iteration for run in finished):
            notes.append(
                f"All runs are scored after {steps:,} steps, where {shortest.name} ends. --steps compares the longer"
                " ones later."
            )
    check_evaluated_alike(finished, steps)
    for run in finished:
        if math.isnan(run.score(metric, steps)):
            run.notes.append(_why_unscored(run, metric, steps))
    rows = [_row(group, metric, steps) for group in groups]
    if reason := _why_unranked([row for row in rows if row.scores], metric):
        return Comparison(
            task, metric, groups, rows, steps, [*notes, f"No group is marked as the best: {reason}"], False
        )
    if len({tolerance for row in rows for tolerance in row.tolerances}) > 1:
        notes.append(f"The tolerances differ, so the tightest ranks first, whatever its score. {_EVALUATE}")
    return Comparison(task, metric, groups, _ranked(rows), steps, notes)


def _why_unscored(run: Run, metric: str, steps: int) -> str:
    if run.iterations_for(steps) > run.num_iterations:
        return f"ends before {steps:,} steps"
    if run.evaluations is not None and run.evaluation(steps) is None:
        if (done := run.checkpoint_near(steps)) is None:
            return f"has no checkpoint at {steps:,} steps"
        is_last = done == run.num_iterations
        return "not evaluated" if is_last else f"{checkpoint_path(run.folder, done - 1).name} not evaluated"
    if run.evaluations is None and run.iterations_for(steps) <= run.biased_until:
        return "no score while some environments have not finished an episode: use evaluate"
    return f"has no {metric}"


def _row(group: Group, metric: str, steps: int) -> Row:
    runs = [run for run in group.runs if run.is_finished and not math.isnan(run.score(metric, steps))]
    if not runs:
        return Row(group, [])
    scores = [run.score(metric, steps) for run in runs]
    tolerances = tuple(value for run in runs if not math.isnan(value := run.tolerance(steps)))
    ess, ratio_deviation = (_mean(run.final(tag, steps) for run in runs) for tag in (ESS, RATIO_DEVIATION))
    spread = statistics.deviation(scores), statistics.iqm_estimate(scores)
    return Row(group, scores, tolerances, fmean(scores), *spread, ess, ratio_deviation)


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return fmean(known) if known else math.nan


def _best(rows: list[Row]) -> Row:
    """A success at a tight tolerance is worth more than any number at a loose one."""
    return min((row for row in rows if row.scores), key=lambda row: (max(row.tolerances, default=0), -row.mean))


def _share_a_tolerance(*rows: Row) -> bool:
    return len({tolerance for row in rows for tolerance in row.tolerances or (None,)}) == 1


def _why_unranked(rows: list[Row], metric: str) -> str | None:
    """Return why these groups' scores are not measures of the same thing, if they are not."""

    def varying(*prefixes: str) -> list[str]:
        keys = sorted({key for row in rows for key in row.group.settings if key.startswith(prefixes)})
        return [key for key in keys if len({row.group.settings.get(key) for row in rows}) > 1]

    if metric == "return" and (keys := varying("env.reward")):
        return f"they differ in {keys[0]}, so their returns are not the same measure. Choose another --metric."
    if len(rows) < 2 or _share_a_tolerance(*rows):
        return None
    best = _best(rows)
    is_clear = all(
        _share_a_tolerance(best, row) or max(best.tolerances, default=math.inf) < min(row.tolerances, default=0)
        for row in rows
        if row is not best
    )
    # Only from the same start, and under the same rule, does a tighter tolerance show more progress.
    if not is_clear or varying("env.curriculum.", START):
        return f"their scores were earned at different tolerances. {_EVALUATE}"
    return None


def _ranked(rows: list[Row]) -> list[Row]:
    """Test each group against the best. That takes two seeds each, and without any test there is no winner."""
    tested = [row for row in rows if len(row.scores) > 1]
    if len(tested) < 2 or len((best := _best(rows)).scores) < 2:
        return rows

    def ranked(row: Row) -> Row:
        if row is best:
            return row._replace(is_marked=True)
        if not row.scores or not _share_a_tolerance(best, row):
            return row
        p_value = statistics.p_value(row.scores, best.scores)
        return row._replace(p_value=p_value, is_marked=p_value > statistics.SIGNIFICANCE)

    return [ranked(row) for row in rows]
