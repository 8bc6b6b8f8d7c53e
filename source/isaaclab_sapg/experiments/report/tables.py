"""The report's CSV files."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from isaaclab_sapg.core.files import written_whole

from .comparison import Comparison
from .curves import thinned
from .runs import ESS, RATIO_DEVIATION, TOLERANCE, Run

_MAX_POINTS = 1000


def write_tables(runs: list[Run], comparisons: list[Comparison], folder: Path) -> None:
    """Write ``summary.csv``, ``runs.csv`` and ``curves.csv``."""
    _write(
        folder / "summary.csv",
        "task group metric runs mean std iqm iqm_low iqm_high p_against_best best_or_tied ess ratio_deviation"
        " env_steps tolerance",
        (
            (
                *(comparison.task, row.group.label, comparison.metric, len(row.scores), row.mean, row.deviation),
                *(*row.iqm, row.p_value, row.is_marked, row.ess, row.ratio_deviation, comparison.steps, row.tolerance),
            )
            for comparison in comparisons
            for row in comparison.rows
        ),
    )
    header = "run task group seed iterations env_steps metric final status tolerance"
    _write(folder / "runs.csv", header, run_rows(runs, comparisons))
    _write(folder / "curves.csv", "run metric iteration env_steps seconds value", _curve_rows(comparisons))


def run_rows(runs: list[Run], comparisons: list[Comparison]) -> Iterator[Sequence[Any]]:
    """Yield a line for every run, also for one with no data."""
    places = {
        run.name: (group.label, comparison.metric)
        for comparison in comparisons
        for group in comparison.groups
        for run in (*group.runs, *group.repeats)
    }
    for run in runs:
        label, metric = places.get(run.name, (run.algo, "return"))
        yield (
            run.name,
            run.task,
            label,
            str(run.settings.get("agent.seed", "")),
            run.num_iterations,
            run.env_steps,
            metric,
            run.score(metric),
            run.status,
            run.tolerance(),
        )


def _curve_rows(comparisons: list[Comparison]) -> Iterator[Sequence[Any]]:
    for comparison in comparisons:
        for run in (run for group in comparison.groups for run in (*group.runs, *group.repeats)):
            for metric in dict.fromkeys((comparison.metric, "return", ESS, RATIO_DEVIATION, TOLERANCE)):
                yield from ((run.name, metric, *point) for point in thinned(run.curve(metric), _MAX_POINTS).T.tolist())


def _write(path: Path, header: str, rows: Iterable[Sequence[Any]]) -> None:
    with written_whole(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *(map(_cell, row) for row in rows)])


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.10g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
