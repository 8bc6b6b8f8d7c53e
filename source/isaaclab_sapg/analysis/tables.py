"""The report's CSV files."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .curves import thinned
from .groups import Comparison
from .runs import ESS, RATIO_DEVIATION, Run

_MAX_POINTS = 1000


def write_tables(runs: list[Run], comparisons: list[Comparison], folder: Path) -> None:
    """Write ``summary.csv``, ``runs.csv`` and ``curves.csv``."""
    _write(
        folder / "summary.csv",
        "task group metric runs mean std iqm iqm_low iqm_high p_against_best best_or_tied ess ratio_deviation",
        (
            (
                *(comparison.task, row.group.label, comparison.metric, len(row.scores), row.mean, row.deviation),
                *(*row.iqm, row.p_value, row.is_marked, row.ess, row.ratio_deviation),
            )
            for comparison in comparisons
            for row in comparison.rows
        ),
    )
    _write(
        folder / "runs.csv", "run task group seed iterations env_steps metric final status", run_rows(runs, comparisons)
    )
    _write(folder / "curves.csv", "run metric iteration env_steps seconds value", _curve_rows(comparisons))


def run_rows(runs: list[Run], comparisons: list[Comparison]) -> Iterator[Sequence[Any]]:
    """Yield a line for every run, also for one with no data."""
    places = {run.name: (group.label, c.metric) for c in comparisons for group in c.groups for run in group.runs}
    for run in runs:
        label, metric = places.get(run.name, (run.algo, "return"))
        sizes = run.num_iterations, run.num_iterations * run.steps_per_iteration
        yield (
            run.name,
            run.task,
            label,
            str(run.settings.get("agent.seed", "")),
            *sizes,
            metric,
            run.score(metric),
            run.status,
        )


def _curve_rows(comparisons: list[Comparison]) -> Iterator[Sequence[Any]]:
    for comparison in comparisons:
        for run in (run for group in comparison.groups for run in group.runs):
            for metric in dict.fromkeys((comparison.metric, "return", ESS, RATIO_DEVIATION)):
                yield from ((run.name, metric, *point) for point in thinned(run.curve(metric), _MAX_POINTS).T.tolist())


def _write(path: Path, header: str, rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *(map(_cell, row) for row in rows)])


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.10g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
