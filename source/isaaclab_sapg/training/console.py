"""What the terminal shows of an iteration."""

from __future__ import annotations

import math
import statistics
from collections import deque
from collections.abc import Sequence
from datetime import timedelta

from isaaclab_sapg.algorithms.report import Report
from isaaclab_sapg.core.log import progress
from isaaclab_sapg.core.validation import check_choice

STYLES = ("line", "table")
_TIMED_ITERATIONS = 50


class Console:
    """One line an iteration, under rsl_rl's table if ``style`` asks for that."""

    def __init__(self, style: str, steps_per_iteration: int) -> None:
        check_choice("console", style, STYLES)
        self._style, self._steps = style, steps_per_iteration
        self._durations: deque[float] = deque(maxlen=_TIMED_ITERATIONS)

    def seconds_left(self, seconds: float, iterations_left: int) -> float | None:
        """Count an iteration of this length. The first is warm-up, and the median leaves out any later compiling."""
        is_first = not self._durations
        self._durations.append(math.inf if is_first else seconds)
        if is_first:
            return None if iterations_left else 0.0
        return statistics.median_low(filter(math.isfinite, self._durations)) * iterations_left

    def show(
        self, table: str, report: Report, done: int, total: int, seconds: float, lengths: Sequence[float], noise: float
    ) -> None:
        """``lengths`` are those of the last episodes, and ``noise`` is the leader's mean standard deviation."""
        left = self.seconds_left(seconds, total - done)
        parts = [
            f"iteration {done:>{len(str(total))}}/{total}",
            f"{report.scalars['Ensemble/env_steps']:,} steps",
            f"{self._steps / seconds:,.0f}/s",
            "warming up" if left is None else f"{timedelta(seconds=round(left))} left",
            *_results(report),
            *([f"length {statistics.fmean(lengths):.0f}"] if lengths else []),
            f"noise {noise:.2f}",
        ]
        if self._style == "table":  # Its own time left counts the warm-up, and a resumed run's earlier hours.
            progress.info("\n".join(line for line in table.rstrip().splitlines() if "ETA:" not in line))
        progress.info(" | ".join(parts))


def _results(report: Report) -> list[str]:
    scalars = report.scalars
    own = "  ".join(f"{name} {means[0]:.2f}" for name, means in report.per_policy.items() if not math.isnan(means[0]))
    parts = [f"leader: {own or 'no whole episode yet'}"]
    if "Followers/return_min" in scalars:
        parts.append(
            f"followers: return {scalars['Followers/return_min']:.2f} to {scalars['Followers/return_max']:.2f}"
        )
    return parts + ([f"ess {scalars['Ensemble/ess']:.2f}"] if "Ensemble/ess" in scalars else [])
