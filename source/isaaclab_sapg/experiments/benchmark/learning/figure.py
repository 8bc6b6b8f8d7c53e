"""Score against the number of environments."""

from __future__ import annotations

from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from isaaclab_sapg.core.files import written_whole
from isaaclab_sapg.experiments.report.look import STYLE
from isaaclab_sapg.experiments.report.statistics import mean_estimate

from .studies import Scores
from .trials import METHODS, PPO

_COLUMNS = 4
_COLOURS = {PPO: "black"} | {name: f"C{i}" for i, name in enumerate(m for m in METHODS if m != PPO)}


def draw_scaling(scores: Scores, path: Path) -> Figure:
    """Write one panel for each task, with every run, and every method's mean and 95% interval."""
    tasks, sizes = list(dict.fromkeys(task for task, _ in scores)), sorted({size for _, size in scores})
    columns, rows = min(len(tasks), _COLUMNS), -(-len(tasks) // _COLUMNS)
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(1.2 + 3.3 * columns, 3 * rows))
        for index, task in enumerate(tasks, start=1):
            axes = figure.add_subplot(rows, columns, index, title=task, xlabel="environments", ylabel="score")
            _draw_task(axes, {size: scores[task, size] for size in sizes})
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
        with written_whole(path) as partial:
            figure.savefig(partial, dpi=130)
    return figure


def _draw_task(axes: Axes, by_size: dict[int, dict[str, list[float]]]) -> None:
    """The runs set the vertical range, because the interval of a few seeds can be many times wider."""
    methods = next(iter(by_size.values()))
    shifts = {method: 1.1 ** (i - (len(methods) - 1) / 2) for i, method in enumerate(methods)}  # So that bars show.
    axes.set_xscale("log")
    for method, shift in shifts.items():
        x, y = zip(*((size * shift, score) for size, runs in by_size.items() for score in runs[method]), strict=True)
        axes.scatter(x, y, s=7, color=_COLOURS[method], alpha=0.3, linewidths=0)
    axes.set_ylim(axes.get_ylim())
    for method, shift in shifts.items():
        estimates = [mean_estimate(runs[method]) for runs in by_size.values()]
        axes.errorbar(
            [size * shift for size in by_size],
            [estimate.value for estimate in estimates],
            [estimate.high - estimate.value for estimate in estimates],
            label=method,
            color=_COLOURS[method],
            marker="o",
            markersize=3,
            elinewidth=0.6,
        )
    axes.set_xticks(list(by_size), [f"{size:,}" for size in by_size])
    axes.minorticks_off()
