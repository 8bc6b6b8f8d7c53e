"""The report's figures."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from . import official
from .groups import Comparison, Group
from .runs import ESS, KL_MATRIX, RATIO_DEVIATION, Run

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Names are text, whatever dollar signs they hold.
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}

_STEPS, _SECONDS = 1, 2
"""Rows of :meth:`Run.curve`."""
_MAX_POINTS = 200
_KL_MOMENTS = 6
_WIDTH = 10
"""[inch]"""
_LEGEND_WIDTH = 140
"""[characters]"""


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure
    group: Group | None = None
    """Set if it shows one group's runs."""


def draw(comparison: Comparison) -> Iterator[Plot]:
    """Yield those of a task's figures that it has data for. Call this under :data:`STYLE`."""
    groups = comparison.groups
    for metric in dict.fromkeys((comparison.metric, "return")):
        if _has(groups, metric):
            figure = _curves(groups, [(metric, metric, _STEPS), (metric, metric, _SECONDS)])
            yield Plot(metric, "Thin lines are runs, and a thick line is the mean of a group's finished ones.", figure)
    if comparison.task == official.TASK and _has(groups, official.METRIC):
        yield Plot("official", official.CAPTION, _beside_official(groups))
    if _has(groups, ESS):
        panels = [(ESS, "effective sample size", _STEPS), (RATIO_DEVIATION, "mean |1 − ratio|", _STEPS)]
        yield Plot("ratios", "How useful the followers' experience is to the leader.", _curves(groups, panels))
    for group in groups:
        if runs := [run for run in group.runs if run.logs.tensors[KL_MATRIX]]:
            caption = "KL(row ‖ column). Policy 0 is the leader. A dot marks each follower's nearest policy."
            yield Plot(f"kl {group.label}", caption, _heat_maps(runs), group)
        if runs := [run for run in group.runs if run.births]:
            caption = "Lineage. A dot is a follower being replaced, and lines lead to it from its parents."
            yield Plot(f"lineage {group.label}", caption, _lineage(runs), group)


def thinned(curve: np.ndarray, count: int) -> np.ndarray:
    """Return the curve with neighbouring points averaged, so that at most ``count`` remain."""
    if curve.shape[1] <= count:
        return curve
    return np.stack([part.mean(axis=1) for part in np.array_split(curve, count, axis=1)], axis=1)


def _has(groups: list[Group], metric: str) -> bool:
    return any(run.curve(metric).size for group in groups for run in group.runs)


def _curves(groups: list[Group], panels: list[tuple[str, str, int]]) -> Figure:
    """Each panel is a metric, its label, and the row that gives the x axis."""
    figure, handles = Figure(), dict[str, Line2D]()
    for axes, panel in zip(figure.subplots(1, len(panels)), panels, strict=True):
        handles |= _draw_panel(axes, groups, *panel)
    return _with_legend(figure, handles)


def _beside_official(groups: list[Group]) -> Figure:
    """The left panel has the steps that tell whether a run learns, and the right one has all."""
    figure, handles = Figure(), dict[str, Line2D]()
    curves = official.curves_for([run for group in groups for run in group.runs])
    for axes, last_step in zip(figure.subplots(1, 2), (official.DECIDED, math.inf), strict=True):
        handles |= _draw_panel(axes, groups, official.METRIC, official.METRIC, _STEPS, last_step)
        for (label, values), marker in zip(curves.items(), "sov^<>", strict=False):
            points = np.array([point for point in zip(official.STEPS, values, strict=True) if point[0] <= last_step])
            (handles[label],) = axes.plot(*points.T, color="0.3", lw=0.9, ls="--", marker=marker, ms=4.5, mfc="white")
        axes.axvspan(0, official.TOO_EARLY, color="0.93", zorder=0)
        axes.autoscale(axis="x")
        axes.set_xlim(left=0)
    return _with_legend(figure, handles)


def _with_legend(figure: Figure, handles: dict[str, Line2D]) -> Figure:
    columns = max(_LEGEND_WIDTH // (max(map(len, handles)) + 8), 1)
    figure.set_size_inches(_WIDTH, 3.6 + 0.2 * math.ceil(len(handles) / columns))
    figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _draw_panel(
    axes: Axes, groups: list[Group], metric: str, label: str, row: int, last_step: float = math.inf
) -> dict[str, Line2D]:
    """Draw the groups' curves up to ``last_step``, and return the lines for the legend."""
    longest = max(run.curve(metric)[row].max(initial=0) for group in groups for run in group.runs)
    if row == _STEPS:
        unit, scale = "environment steps", 1
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    else:
        unit, scale = ("hours of training", 3600) if longest > 3 * 3600 else ("minutes of training", 60)
    handles = {}
    for index, group in enumerate(groups):
        style = {"color": f"C{index % 10}", "linestyle": ("-", "--", ":", "-.")[index // 10 % 4]}
        curves = {}
        for run in group.runs:
            whole = run.curve(metric)
            if (shown := whole[:, whole[_STEPS] <= last_step]).size:
                curves[run.name] = thinned(shown, _MAX_POINTS)[[row, -1]] / [[scale], [1]]
        if curves:
            finished = [curves[run.name] for run in group.runs if run.is_finished and run.name in curves]
            handles[group.label] = _draw_group(axes, list(curves.values()), finished, style)
    axes.set(xlabel=unit, ylabel=label, xlim=(0, None))
    axes.grid(alpha=0.25)
    return handles


def _draw_group(axes: Axes, curves: list[np.ndarray], finished: list[np.ndarray], style: dict[str, Any]) -> Line2D:
    """Draw every curve ``[2, points]``, and the mean of the finished ones, or of all while none is."""
    for x, y in curves:
        axes.plot(x, y, lw=0.7, alpha=0.45, marker="." * (len(x) == 1), **style)
    curves = finished or curves
    # Only where all have data: a mean over fewer would jump where one ends.
    start, end = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    grid = np.linspace(start, end, _MAX_POINTS if start < end else 0)
    return axes.plot(grid, np.mean([np.interp(grid, x, y) for x, y in curves], axis=0), lw=2, **style)[0]


def nearest_policies(matrix: np.ndarray) -> np.ndarray:
    """Return, for each follower, the other policy to which its KL divergence is least."""
    return (matrix + np.diag(np.full(len(matrix), np.inf))).argmin(axis=1)[1:]


def _heat_maps(runs: list[Run]) -> Figure:
    figure = Figure((_WIDTH, 2.2 * len(runs)))
    for strip, run in zip(figure.subfigures(len(runs), squeeze=False)[:, 0], runs, strict=True):
        matrices = run.logs.tensors[KL_MATRIX]
        picks = np.unique(np.linspace(0, len(matrices) - 1, _KL_MOMENTS).round().astype(int))
        moments = np.array(sorted(matrices))[picks].tolist()
        top = max(matrices[moment].max() for moment in moments) or 1
        panels = strip.subplots(1, _KL_MOMENTS)
        for axes, moment in zip(panels, moments, strict=False):
            matrix = matrices[moment]
            image = axes.imshow(matrix, vmin=0, vmax=top, interpolation="nearest")
            size = min(25, 3000 / len(matrix) ** 2)
            axes.scatter(nearest_policies(matrix), range(1, len(matrix)), s=size, c="white", linewidths=0)
            steps = float(f"{(moment + 1) * run.steps_per_iteration:.3g}")
            axes.set_title(f"{EngFormatter(sep='')(steps)} steps", size=8)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(6, integer=True))
        for axes in panels[len(moments) :]:
            axes.set_axis_off()
        strip.colorbar(image, ax=panels, shrink=0.8, pad=0.01)
        strip.suptitle(run.name, size=9, x=0.01, ha="left")
    return figure


def _lineage(runs: list[Run]) -> Figure:
    figure = Figure((_WIDTH, 2.2 * len(runs)))
    for axes, run in zip(figure.subplots(len(runs), squeeze=False)[:, 0], runs, strict=True):
        iterations, children, *parents = np.array(run.births).T
        steps, end = (iterations + 1) * run.steps_per_iteration, run.num_iterations * run.steps_per_iteration
        lead = min(0.02, 0.5 / len(set(iterations))) * end
        for parent in parents:
            axes.plot([steps - lead, steps], [parent, children], color="tab:gray", lw=0.8)
        axes.scatter(steps, children, s=16, color="tab:red", zorder=3, clip_on=False)
        count = run.settings.get("agent.algorithm.num_policies", np.max([children, *parents]) + 1)
        axes.set(title=run.name, xlabel="environment steps", ylabel="follower", xlim=(0, end), ylim=(0.5, count - 0.5))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_locator(MaxNLocator(8, integer=True))
        axes.grid(axis="y", alpha=0.25)
    return figure
