"""The report's figures. Each is one panel, so that a paper can take it as it is."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from . import official
from .comparison import Comparison
from .curves import SECONDS, STEPS, X_LABELS, add_legend, curve_panel, thinned
from .groups import Group
from .look import PlotStyle
from .runs import CURRICULUM, ESS, EXPLAINED, KL_MATRIX, NOISE, RATE, RATIO_DEVIATION, SATURATED, Run

_KL_MOMENTS = 3
_BANDS = (
    "A line is the mean of a group's finished runs, in a band of one standard deviation. Thin lines are unfinished."
)
_RATIOS = {
    "ess": (ESS, "effective sample size", "How much of the rollout is of use to the leader."),
    "ratios": (RATIO_DEVIATION, "mean |1 − ratio|", "How differently the followers act from the leader."),
}


_HEALTH = {
    SATURATED: ("saturated actions", "The share of actions at their bound."),
    NOISE: ("action noise", "The leader's mean standard deviation."),
    RATE: ("learning rate", "An adaptive rate falls when updates move the policy too far."),
    EXPLAINED: ("explained variance", "1 for a perfect critic, and 0 for one that predicts a constant."),
    "Policy/clip_fraction": ("clip fraction", "The share of samples whose ratio PPO clips."),
    "Policy/gradient_norm": ("gradient norm", "Before it is clipped."),
}
_PARTS = {
    "Episode_Reward/": ("reward terms", "sum in an episode"),
    "Episode_Termination/": ("endings", "share of episodes"),
}


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure
    group: Group | None = None
    """Set if it shows one group's runs."""


def labels_of(comparison: Comparison) -> list[str]:
    """Return the texts that :attr:`PlotStyle.labels` can replace."""
    axes = (comparison.metric, "return", *X_LABELS, *(label for _, label, _ in _RATIOS.values()))
    return [comparison.task, *(group.label for group in comparison.groups), *axes, *_curricula(comparison)]


def _curricula(comparison: Comparison) -> dict[str, str]:
    """Return the tags that tell how hard the task was, by their names."""
    tags = {tag for group in comparison.groups for run in group.runs for tag, own in run.logs.scalars.items() if own}
    return {tag.removeprefix(CURRICULUM): tag for tag in sorted(tags) if tag.startswith(CURRICULUM)}


def draw(comparison: Comparison, look: PlotStyle) -> Iterator[Plot]:
    """Yield those of a task's figures that it has data for. Call this under :data:`~.look.STYLE`."""

    def has(metric: str) -> bool:
        return any(run.curve(metric).size for group in comparison.groups for run in group.runs)

    def curves(metric: str, label: str, row: int = STEPS) -> Figure:
        return add_legend(*curve_panel(comparison, look, metric, label, row), look)

    for metric in filter(has, dict.fromkeys((comparison.metric, "return"))):
        yield Plot(metric, _BANDS, curves(metric, metric))
        yield Plot(f"{metric} time", "The same over the time spent training.", curves(metric, metric, SECONDS))
    for name, tag in _curricula(comparison).items():
        if has(tag):
            yield Plot(name, "The state of the curriculum, at which the results above were earned.", curves(tag, name))
    if comparison.task == official.TASK and has(official.METRIC):
        yield Plot("official early", official.CAPTION, _beside_official(comparison, look, official.DECIDED))
        yield Plot("official", "The same to the end.", _beside_official(comparison, look, math.inf))
    for name, (tag, label, caption) in _RATIOS.items():
        if has(tag):
            yield Plot(name, caption, curves(tag, label))
    for tag, (label, caption) in _HEALTH.items():
        if has(tag):
            yield Plot(label, caption, curves(tag, label))
    for group in comparison.groups:
        yield from _episode_parts(group.runs[0], group, look)
        for run in group.runs:
            yield from _heat_maps(run, group, look)
            if run.births:
                caption = f"{run.name}. A dot is a replacement, and lines lead to it from where its weights came."
                yield Plot(f"lineage {group.label} {run.folder.name}", caption, _lineage(run, group, look), group)
            yield from _hyperparameters(run, group, look)


def _episode_parts(run: Run, group: Group, look: PlotStyle) -> Iterator[Plot]:
    """Yield a figure of the reward's terms, and one of the reasons for which episodes end."""
    for prefix, (name, label) in _PARTS.items():
        tags = [tag for tag, values in run.logs.scalars.items() if tag.startswith(prefix) and any(values.values())]
        if tags:
            figure, axes = look.panel(f"{name} of {look.name(group.label)}", X_LABELS[0], label)
            lines = {
                tag.removeprefix(prefix): axes.plot(*thinned(run.curve(tag), 500)[[STEPS, -1]], lw=1)[0] for tag in tags
            }
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            yield Plot(
                f"{name} {group.label}", f"{run.name}, all policies together.", add_legend(figure, lines, look), group
            )


def _beside_official(comparison: Comparison, look: PlotStyle, last_step: float) -> Figure:
    figure, handles = curve_panel(comparison, look, official.METRIC, official.METRIC, STEPS, last_step)
    (axes,) = figure.axes
    curves = official.curves_for([run for group in comparison.groups for run in group.runs])
    for (label, values), marker in zip(curves.items(), "sov^<>", strict=False):
        points = np.array([point for point in zip(official.STEPS, values, strict=True) if point[0] <= last_step])
        (handles[label],) = axes.plot(*points.T, color="0.3", lw=0.8, ls="--", marker=marker, ms=3.5, mfc="white")
    axes.axvspan(0, official.TOO_EARLY, color="0.93", zorder=0)
    axes.autoscale()
    axes.set_xlim(left=0)
    return add_legend(figure, handles, look)


def nearest_policies(matrix: np.ndarray) -> np.ndarray:
    """Return, for each follower, the other policy to which its KL divergence is least."""
    return (matrix + np.diag(np.full(len(matrix), np.inf))).argmin(axis=1)[1:]


def _heat_maps(run: Run, group: Group, look: PlotStyle) -> Iterator[Plot]:
    """Yield a few moments of a run, on one colour scale."""
    if not (matrices := run.logs.tensors[KL_MATRIX]):
        return
    picks = np.unique(np.linspace(0, len(matrices) - 1, _KL_MOMENTS).round().astype(int))
    moments = np.array(sorted(matrices))[picks].tolist()
    top = max(matrices[moment].max() for moment in moments) or 1
    for moment in moments:
        matrix, steps = matrices[moment], float(f"{(moment + 1) * run.steps_per_iteration:.3g}")
        title = f"{look.name(group.label)} after {EngFormatter(sep='')(steps)} steps"
        figure, axes = look.panel(title, "policy j", "policy i")
        figure.colorbar(axes.imshow(matrix, vmin=0, vmax=top, interpolation="nearest"), label="KL(i ‖ j)")
        size = min(20, 3000 / len(matrix) ** 2)
        axes.scatter(nearest_policies(matrix), range(1, len(matrix)), s=size, c="white", linewidths=0)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(8, integer=True))
        caption = f"{run.name}. Policy 0 is the leader, and a dot marks each follower's nearest policy."
        yield Plot(f"kl {group.label} {run.folder.name} {moment}", caption, figure, group)


def _hyperparameters(run: Run, group: Group, look: PlotStyle) -> Iterator[Plot]:
    """Yield a figure for each key that PBT mutates, with a line for each learner."""
    tags = sorted(tag for tag, values in run.logs.scalars.items() if tag.startswith("PBT_") and values)
    for prefix, of_learners in groupby(tags, lambda tag: tag.partition("/")[0]):
        key, curves = prefix.removeprefix("PBT_"), [run.logs.scalars[tag] for tag in of_learners]
        if key == "fitness":
            continue
        figure, axes = look.panel(f"{key} in {look.name(group.label)}", X_LABELS[0], key)
        colors = ScalarMappable(Normalize(-0.5, len(curves) - 0.5), colormaps["turbo"].resampled(len(curves)))
        for learner, curve in enumerate(curves):
            steps = np.array([*(at + 1 for at in curve), run.num_iterations]) * run.steps_per_iteration
            values = [*curve.values(), curve[max(curve)]]
            axes.step(steps, values, where="post", lw=1, color=colors.cmap(learner))
        figure.colorbar(colors, ax=axes, label="learner", ticks=MaxNLocator(8, integer=True))
        low, high = axes.dataLim.intervaly
        axes.set(xlim=(0, None), yscale="log" if 0 < 10 * low < high else "linear")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        yield Plot(f"{key} {group.label} {run.folder.name}", f"{run.name}. Each learner's {key}.", figure, group)


def _lineage(run: Run, group: Group, look: PlotStyle) -> Figure:
    figure, axes = look.panel(f"Lineage of {look.name(group.label)}", X_LABELS[0], "policy")
    iterations, children, *parents = np.array(run.births).T
    steps, end = (iterations + 1) * run.steps_per_iteration, run.num_iterations * run.steps_per_iteration
    lead = min(0.02, 0.5 / len(set(iterations))) * end
    for parent in parents:
        axes.plot([steps - lead, steps], [parent, children], color="tab:gray", lw=0.7)
    axes.scatter(steps, children, s=10, color="tab:red", zorder=3, clip_on=False)
    count = run.settings.get("agent.algorithm.num_policies", np.max([children, *parents]) + 1)
    axes.set(xlim=(0, end), ylim=(-0.5, count - 0.5))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.grid(axis="y", alpha=0.25)
    return figure
