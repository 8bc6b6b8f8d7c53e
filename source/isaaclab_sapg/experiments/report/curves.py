"""Learning curves: each group's mean over its seeds, in a band of one standard deviation."""

from __future__ import annotations

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from scipy.ndimage import uniform_filter1d

from .comparison import Comparison
from .look import PlotStyle

STEPS, SECONDS = 1, 2
"""Rows of :meth:`Run.curve`."""
X_LABELS = ("environment steps", "minutes of training", "hours of training")

_MAX_POINTS = 200
_EARLY = 0.05
"""In this first share of a run, a result rests on few episodes."""
_LEGEND_LINE = 0.16
"""[inch]"""


def thinned(curve: np.ndarray, count: int) -> np.ndarray:
    """Return the curve with neighbouring points averaged, so that at most ``count`` remain."""
    if curve.shape[1] <= count:
        return curve
    return np.stack([part.mean(axis=1) for part in np.array_split(curve, count, axis=1)], axis=1)


def smoothed(points: np.ndarray, share: float) -> np.ndarray:
    """Return ``[2, points]`` under a moving average. Early outliers go first, or it would spread them."""
    if share and (limits := value_range(points)):
        points = points[:, (points[1] >= limits[0]) & (points[1] <= limits[1])]
    x, y = points
    return np.stack((x, uniform_filter1d(y, 2 * round(share * len(y) / 2) + 1, mode="nearest")))


def curve_panel(
    comparison: Comparison, look: PlotStyle, metric: str, label: str, row: int = STEPS, last_step: float = math.inf
) -> tuple[Figure, dict[str, Line2D]]:
    """Draw the groups' curves up to ``last_step``. Return the figure, and the lines for :func:`add_legend`."""
    longest = max(run.curve(metric)[row].max(initial=0) for group in comparison.groups for run in group.runs)
    unit = 0 if row == STEPS else 1 if longest <= 3 * 3600 else 2
    figure, axes = look.panel(look.name(comparison.task), X_LABELS[unit], label)
    handles, drawn = {}, list[np.ndarray]()
    for index, group in enumerate(comparison.groups):
        style = {"color": f"C{index % 10}", "linestyle": ("-", "--", ":", "-.")[index // 10 % 4]}
        by_state: dict[bool, list[np.ndarray]] = {True: [], False: []}
        for run in group.runs:
            whole = run.curve(metric)
            if (shown := whole[:, whole[STEPS] <= last_step]).size:
                x, y = smoothed(thinned(shown, _MAX_POINTS)[[row, -1]], look.smoothing)
                by_state[run.is_finished].append(np.stack((x / 60**unit, y)))
        if any(by_state.values()):
            handles[look.name(group.label)] = _draw_group(axes, by_state[True], by_state[False], style, drawn)
    if row == STEPS:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if drawn and (limits := value_range(np.concatenate(drawn, axis=1))):
        axes.set_ylim(limits)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.25)
    return figure, handles


def value_range(points: np.ndarray) -> tuple[float, float] | None:
    """Return the y axis for ``[2, points]``, or None if it may hold them all.

    Early points widen it by no more than the range of the later ones, or than the way from those to zero.
    """
    x, y = points
    later = y[x > x.min() + _EARLY * np.ptp(x)]
    reach = max(np.ptp(later), np.abs(later).min()) if later.size else 0
    if not reach or (y.min() >= later.min() - 2 * reach and y.max() <= later.max() + 2 * reach):
        return None
    kept = y[(y >= later.min() - reach) & (y <= later.max() + reach)]
    margin = 0.05 * (np.ptp(kept) or reach)
    return kept.min() - margin, kept.max() + margin


def add_legend(figure: Figure, handles: dict[str, Line2D], look: PlotStyle) -> Figure:
    """Put it underneath, where it hides no curve, and make the figure that much taller."""
    labels = [textwrap.fill(label, look.characters - 6) for label in handles]
    columns = max(look.characters // (max(map(len, labels), default=0) + 7), 1)
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.set_figheight(look.size[1] + _LEGEND_LINE * lines)
    spacing = {"columnspacing": 1.0, "handlelength": 1.6, "labelspacing": 0.3}
    figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=columns, frameon=False, **spacing)
    return figure


def _draw_group(
    axes: Axes, finished: list[np.ndarray], others: list[np.ndarray], style: dict[str, Any], drawn: list[np.ndarray]
) -> Line2D:
    """Draw curves ``[2, points]``: the mean of the finished ones, or of all while none is. Add all to ``drawn``."""
    curves = finished or others
    # Only where all have data: a mean over fewer would jump where one ends.
    start, end = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    for x, y in others + finished * bool(start >= end):
        axes.plot(x, y, lw=0.6, alpha=0.6, marker="." * (len(x) == 1), **style)
        drawn.append(np.stack((x, y)))
    grid = np.linspace(start, end, _MAX_POINTS if start < end else 0)
    values = np.array([np.interp(grid, x, y) for x, y in curves])
    mean, deviation = values.mean(axis=0), values.std(axis=0, ddof=min(len(values) - 1, 1))
    if len(values) > 1:
        axes.fill_between(grid, mean - deviation, mean + deviation, color=style["color"], alpha=0.2, lw=0)
    drawn += [np.stack((grid, mean - deviation)), np.stack((grid, mean + deviation))]
    return axes.plot(grid, mean, lw=1.3, **style)[0]
