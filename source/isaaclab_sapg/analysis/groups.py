"""Groups the runs that differ only in their seed, and compares the groups of each task."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from isaaclab_sapg.baselines.names import PBT
from isaaclab_sapg.ensemble.config.recipes import ALGORITHMS, STOCK
from isaaclab_sapg.runs.sameness import is_incidental

from . import statistics
from .runs import ESS, RATIO_DEVIATION, Run
from .statistics import Estimate

_ORDER = (STOCK, *ALGORITHMS, PBT)
_KEYS_IN_LABEL = 3


@dataclass
class Group:
    label: str
    runs: list[Run]
    settings: dict[str, str]
    """Those that set it apart from the task's other groups, beyond its algorithm."""


class Row(NamedTuple):
    """A group's line in the final table. Only finished runs count."""

    group: Group
    scores: list[float]
    mean: float = math.nan
    deviation: float = math.nan
    iqm: Estimate = Estimate(math.nan)
    ess: float = math.nan
    ratio_deviation: float = math.nan
    p_value: float = math.nan
    """Against the group with the best mean."""
    is_marked: bool = False
    """Whether it is the best, or not significantly different from the best, as in the CPO paper's table."""


@dataclass
class Comparison:
    task: str
    metric: str
    groups: list[Group]
    rows: list[Row]


def compare(runs: list[Run], metric: str | None) -> list[Comparison]:
    """Return one comparison per task, by ``metric`` or else by the task's own."""
    comparisons = []
    for task in sorted({run.task for run in runs}):
        own = [run for run in runs if run.task == task]
        chosen = metric or next((run.settings["env.metric"] for run in own if "env.metric" in run.settings), "return")
        groups = _group([run for run in own if run.iterations])
        if groups:
            comparisons.append(Comparison(task, chosen, groups, _tabulate(groups, chosen)))
    return comparisons


def _identity(run: Run) -> dict[str, str]:
    """A budget may change when a run resumes, but runs with different budgets are not seeds of one another."""
    settings = {key: value for key, value in run.settings.items() if not is_incidental(key)}
    settings["iterations"] = run.settings.get("agent.max_iterations", "not recorded")
    if "folder" not in settings:
        settings["steps per iteration"] = run.steps_per_iteration
    return {key: _as_text(value) for key, value in settings.items() if key not in ("agent.seed", "env.seed")}


def _as_text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _group(runs: list[Run]) -> list[Group]:
    members: dict[tuple[str, frozenset[tuple[str, str]]], list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (*_ORDER, run.algo).index(run.algo)):
        members[run.algo, frozenset(_identity(run).items())].append(run)
    identities = [(algo, dict(items)) for algo, items in members]
    of_the_task = [key for key in _varying([settings for _, settings in identities]) if key.startswith("env.")]
    groups: list[Group] = []
    seen: Counter[str] = Counter()
    for (algo, settings), its_runs in zip(identities, members.values(), strict=True):
        keys = {*of_the_task, *_varying([other for its_algo, other in identities if its_algo == algo])}
        own = {key: settings[key] for key in sorted(keys) if key in settings}
        shown = [f"{_short(key)}={value}" for key, value in own.items()]
        shown[_KEYS_IN_LABEL:] = ["…"] * (len(shown) > _KEYS_IN_LABEL)
        label = f"{algo} ({', '.join(shown)})" if shown else algo
        seen[label] += 1
        groups.append(Group(label if seen[label] == 1 else f"{label} #{seen[label]}", its_runs, own))
    return groups


def _varying(settings: list[dict[str, str]]) -> list[str]:
    """Return the keys with several values. One that is missing, as in a run with no description, has none."""
    keys = {key for one in settings for key in one}
    return [key for key in keys if len({one[key] for one in settings if key in one}) > 1]


def _short(key: str) -> str:
    return key.removeprefix("agent.").removeprefix("algorithm.").removeprefix("env.scene.")


def _tabulate(groups: list[Group], metric: str) -> list[Row]:
    def finals(group: Group, name: str, read: Callable[[Run, str], float] = Run.final) -> list[float]:
        return [value for run in group.runs if run.is_finished and not math.isnan(value := read(run, name))]

    def mean(values: list[float]) -> float:
        return sum(values) / len(values) if values else math.nan

    scores = [finals(group, metric, Run.score) for group in groups]
    best = max(filter(None, scores), key=mean, default=[])
    rows = []
    for group, own in zip(groups, scores, strict=True):
        if not own:
            rows.append(Row(group, own))
            continue
        p_value = math.nan if own is best else statistics.p_value(own, best)
        rows.append(
            Row(
                group,
                own,
                mean(own),
                statistics.deviation(own),
                statistics.iqm_estimate(own),
                mean(finals(group, ESS)),
                mean(finals(group, RATIO_DEVIATION)),
                p_value,
                is_marked=mean(own) == mean(best) or p_value > statistics.SIGNIFICANCE,
            )
        )
    return rows
