"""Score against the number of environments."""

from __future__ import annotations

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from isaaclab_sapg.analysis.look import STYLE
from isaaclab_sapg.analysis.statistics import mean_estimate

from .studies import Scores
from .trials import BASELINE

_COLUMNS = 4


def draw_scaling(scores: Scores, path: Path) -> None:
    """Write one panel for each task, with every method's mean and 95% interval."""
    tasks, sizes = list(dict.fromkeys(task for task, _ in scores)), sorted({size for _, size in scores})
    columns, rows = min(len(tasks), _COLUMNS), -(-len(tasks) // _COLUMNS)
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(1.2 + 3.3 * columns, 3 * rows))
        for index, task in enumerate(tasks, start=1):
            axes, methods = figure.add_subplot(rows, columns, index), list(scores[task, sizes[0]])
            for number, method in enumerate(methods):
                estimates = [mean_estimate(scores[task, size][method]) for size in sizes]
                axes.errorbar(
                    [size * 1.06 ** (number - (len(methods) - 1) / 2) for size in sizes],  # Apart, so that bars show.
                    [estimate.value for estimate in estimates],
                    [estimate.high - estimate.value for estimate in estimates],
                    label=method,
                    color="black" if method == BASELINE else f"C{number - 1}",
                    marker="o",
                    markersize=3,
                    elinewidth=0.6,
                )
            axes.set(title=task, xscale="log", xlabel="environments", ylabel="score")
            axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
            axes.minorticks_off()
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
        figure.savefig(path, dpi=130)
