"""Groups the runs that differ only in their seed."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from isaaclab_sapg.algorithms.registry import algorithm_names
from isaaclab_sapg.runs.comparing import is_incidental

from .runs import Run

START, _BUDGET = "start", "iterations"

_KEYS_IN_LABEL = 3


@dataclass
class Group:
    label: str
    runs: list[Run]
    settings: dict[str, str]
    """Those that set it apart from the task's other groups, beyond its algorithm."""
    repeats: list[Run] = field(default_factory=list)
    """Runs with the seed of one of ``runs``. They tell nothing more about the spread between seeds."""


def _identity(run: Run) -> dict[str, str]:
    """Return what the seeds of one experiment share, besides their budget."""
    settings = {key: value for key, value in run.settings.items() if not is_incidental(key)}
    settings[START] = _start(run)
    if "folder" not in settings:
        settings["steps per iteration"] = run.steps_per_iteration
    return {key: _as_text(value) for key, value in settings.items() if key not in ("agent.seed", "env.seed")}


def _start(run: Run) -> str:
    if run.start == "latest":  # The file is not recorded, so nothing says that another run had the same.
        return f"latest for {run.name}"
    if run.start:  # Runs that each go on from one seed of a sweep are still one experiment.
        return re.sub(r"(?<=/seed_)\d+(?=/|$)", "*", run.start)
    return f"iteration {first}" if (first := run.iterations[0]) else "scratch"


def _budget(run: Run, alike: list[Run]) -> Any:
    """A budget may change when a run resumes, but runs with different budgets are not seeds of one another.

    The Python interface records none. There, an unfinished run goes with the shortest finished one that it may become.
    """
    if budget := run.settings.get("agent.max_iterations"):
        return budget
    lengths = [other.num_iterations for other in alike if other.is_finished]
    return min((length for length in lengths if length >= run.num_iterations), default="not recorded")


def _as_text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def group_runs(runs: list[Run], metric: str) -> list[Group]:
    """Return the groups among one task's runs."""
    alike: dict[tuple[str, frozenset[tuple[str, str]]], list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (*algorithm_names(), run.algo).index(run.algo)):
        alike[run.algo, frozenset(_identity(run).items())].append(run)
    members: dict[tuple[str, frozenset[tuple[str, str]]], list[Run]] = defaultdict(list)
    for (algo, items), its_runs in alike.items():
        for run in its_runs:
            members[algo, items | {(_BUDGET, _as_text(_budget(run, its_runs)))}].append(run)
    identities = [(algo, dict(items)) for algo, items in members]
    varying = _varying([settings for _, settings in identities])
    of_the_task = [key for key in varying if key.startswith("env.") or key == START]
    groups: list[Group] = []
    seen: Counter[str] = Counter()
    for (algo, settings), its_runs in zip(identities, members.values(), strict=True):
        keys = {*of_the_task, *_varying([other for its_algo, other in identities if its_algo == algo])}
        own = {key: settings[key] for key in sorted(keys, key=lambda key: (key != START, key)) if key in settings}
        shown = [_short(key, value) for key, value in own.items() if (key, value) != (START, "scratch")]
        shown[_KEYS_IN_LABEL:] = ["…"] * (len(shown) > _KEYS_IN_LABEL)
        label = f"{algo} ({', '.join(shown)})" if shown else algo
        seen[label] += 1
        distinct, repeats = _one_run_a_seed(its_runs, metric)
        groups.append(Group(label if seen[label] == 1 else f"{label} #{seen[label]}", distinct, own, repeats))
    return groups


def _one_run_a_seed(runs: list[Run], metric: str) -> tuple[list[Run], list[Run]]:
    """Return the runs that count, and the others. Of a seed's runs, the soundest counts, or else the last by name."""

    def soundness(run: Run) -> tuple[Any, ...]:
        return run.is_finished, not math.isnan(run.score(metric)), not run.damage, run.name

    distinct: list[Run] = []
    repeats: list[Run] = []
    for run in sorted(runs, key=soundness, reverse=True):
        original = next(filter(run.is_repeat_of, distinct), None)
        (repeats if original else distinct).append(run)
        if original:
            run.notes.append(f"repeats the seed of {original.name}")
    return sorted(distinct, key=lambda run: run.name), repeats


def _varying(settings: list[dict[str, str]]) -> list[str]:
    """Return the keys with several values. One that is missing, as in a run with no description, has none."""
    keys = {key for one in settings for key in one}
    return [key for key in keys if len({one[key] for one in settings if key in one}) > 1]


def _short(key: str, value: str) -> str:
    if key == START:
        return f"from {PurePath(*PurePath(value).parts[-3:])}"
    return f"{key.removeprefix('agent.').removeprefix('algorithm.').removeprefix('env.scene.')}={value}"
