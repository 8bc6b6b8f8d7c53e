"""Finds run folders and reads each into plain data, whatever state it is in."""

from __future__ import annotations

import math
import operator
import os
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from isaaclab_sapg.baselines.names import PBT, name_of
from isaaclab_sapg.ensemble.config.recipes import ALGORITHMS, STOCK, algorithm_with
from isaaclab_sapg.ensemble.state.formats import is_ensembles
from isaaclab_sapg.runs.checkpoints import DamagedError, read_checkpoint
from isaaclab_sapg.runs.description import MANIFEST, Origin, read_origin, read_settings
from isaaclab_sapg.runs.folder import EVENT_FILES, PID, STOP_MARKER, checkpoints
from isaaclab_sapg.trees import flattened
from isaaclab_sapg.validation import InputError

from .events import Logs, read_logs

STOCK_RETURN = "Train/mean_reward"
ESS, RATIO_DEVIATION, KL_MATRIX = "Ensemble/ess", "Ensemble/ratio_deviation", "Ensemble/kl_matrix"
_ENV_STEPS, _SPEED, _TIMES = "Ensemble/env_steps", "Perf/total_fps", ("Perf/collection_time", "Perf/learning_time")
_BIRTH_TAGS = ("Evolution/child", "Evolution/parent_a", "Evolution/parent_b")

_FINAL_SHARE = 0.05
"""A run's final value is its mean over this last share of the iterations."""


@dataclass
class Run:
    name: str
    folder: Path
    logs: Logs
    task: str = "unnamed task"
    algo: str = STOCK
    settings: dict[str, Any] = field(default_factory=dict)
    steps_per_iteration: int = 0
    """Of all environments and ranks."""
    births: list[tuple[int, int, int, int]] = field(default_factory=list)
    """The iteration, the child and its parents."""
    damage: list[str] = field(default_factory=list)
    evaluated: dict[str, float] | None = None
    """The leader's means from ``evaluate``, if those are to score the run in place of its logs."""

    @property
    def iterations(self) -> list[int]:
        return sorted(self.logs.scalars[_SPEED])

    @property
    def num_iterations(self) -> int:
        """How many are complete, with those from before the logs begin."""
        return max(self.logs.scalars[_SPEED], default=-1) + 1

    @property
    def is_finished(self) -> bool:
        if budget := self.settings.get("agent.max_iterations"):
            # Isaac Lab's own command counts the budget from the checkpoint that it starts with.
            first = min(self.logs.scalars[_SPEED], default=0)
            return self.num_iterations == budget or self.num_iterations - first >= budget
        return bool(self.iterations) and not any((self.folder / name).exists() for name in (PID, STOP_MARKER))

    @property
    def status(self) -> str:
        words = ["finished" if self.is_finished else "unfinished"]
        words += ["resumed"] * (self.logs.num_files > 1) + ["not evaluated"] * (self.evaluated == {})
        return ", ".join(words) + (f", damaged: {'; '.join(self.damage)}" if self.damage else "")

    def tag(self, metric: str) -> str:
        """Return where the run logs a metric. A name with a slash is a tag already."""
        if "/" in metric:
            return metric
        # A run under rsl_rl's own runner and PPO has none of our tags.
        is_foreign = metric == "return" and not self.logs.scalars[_ENV_STEPS]
        return STOCK_RETURN if is_foreign else f"Ensemble/leader_{metric}"

    def curve(self, metric: str) -> np.ndarray:
        """Return the rows iteration, environment steps, seconds of training and value. Shape ``[4, points]``."""
        scalars, iterations = self.logs.scalars, self.iterations
        seconds = np.cumsum([sum(scalars[tag].get(iteration, 0.0) for tag in _TIMES) for iteration in iterations])
        values = scalars[self.tag(metric)]
        points = [
            (iteration, (iteration + 1) * self.steps_per_iteration, time, values[iteration])
            for iteration, time in zip(iterations, seconds, strict=True)
            if math.isfinite(values.get(iteration, math.nan))
        ]
        return np.array(points, dtype=float).reshape(-1, 4).T

    def final(self, metric: str) -> float:
        """Return the metric's mean at the end of the run, or NaN if it was not logged there."""
        iterations, _, _, values = self.curve(metric)
        last = values[iterations >= self.num_iterations - math.ceil(_FINAL_SHARE * self.num_iterations)]
        return float(last.mean()) if len(last) else math.nan

    def score(self, metric: str) -> float:
        """Return what the run is compared by, or NaN."""
        return self.final(metric) if self.evaluated is None else self.evaluated.get(metric, math.nan)


def find_runs(folders: Iterable[Path], metric: str | None) -> list[Run]:
    """Return every run at or below the folders once, named by its path from where the folders branch."""
    found: set[Path] = set()
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Pass run folders, or folders that hold some.")
        files = (file for pattern in (EVENT_FILES, MANIFEST) for file in folder.rglob(pattern))
        if not (runs := {file.parent.resolve() for file in files}):
            raise InputError(f"There is no run below {folder}. A run folder has a {MANIFEST} or a TensorBoard file.")
        found |= runs
    root = Path(os.path.commonpath([run.parent for run in found]))
    names = {run: os.fsencode(run.relative_to(root)).decode(errors="backslashreplace") for run in sorted(found)}
    return [read_run(run, name, metric) for run, name in names.items()]


def read_run(folder: Path, name: str, metric: str | None) -> Run:
    """Read the logs, and learn what the run is from its description or else from its newest checkpoint."""
    prefixes = (
        "Ensemble/leader_",
        _ENV_STEPS,
        ESS,
        RATIO_DEVIATION,
        KL_MATRIX,
        "Perf/",
        "Evolution/",
        "PBT_",
        STOCK_RETURN,
    )
    run = Run(name, folder, read_logs(folder, (*prefixes, metric or STOCK_RETURN)))
    run.damage += [f"{file} breaks off" for file in run.logs.broken_files]
    scalars = run.logs.scalars
    run.births = [
        (iteration, int(child), int(scalars[_BIRTH_TAGS[1]][iteration]), int(scalars[_BIRTH_TAGS[2]][iteration]))
        for iteration, child in scalars[_BIRTH_TAGS[0]].items()
        if iteration in scalars[_BIRTH_TAGS[2]]
    ]
    _read_checkpoint(run)
    _read_description(run)
    run.steps_per_iteration = _steps_per_iteration(run)
    if not run.settings:  # Nothing says what it is, so it goes with the runs beside it.
        run.algo, run.settings = "ensemble" if scalars[_ENV_STEPS] else STOCK, {"folder": folder.parent.name}
    return run


def _read_checkpoint(run: Run) -> None:
    for path in reversed(checkpoints(run.folder)):
        try:
            checkpoint = read_checkpoint(path)
        except DamagedError:
            if run.logs.scalars[_ENV_STEPS] or not zipfile.is_zipfile(path):  # Stock rsl_rl may pickle any object.
                run.damage.append(f"{path.name} cannot be read")
            continue
        except InputError:
            return
        if not is_ensembles(checkpoint):
            return
        run.task, run.settings = checkpoint["task"], flattened({"agent": checkpoint["ensemble_cfg"]})
        run.algo = name_of(flattened(checkpoint["ensemble_cfg"]["algorithm"]))
        if evolution := checkpoint.get("evolution_state_dict"):  # The logs have one child of each generation only.
            later = [birth for birth in run.births if birth[0] > checkpoint["iter"]]
            keys = ("iteration", "child", "parent_a", "parent_b")
            run.births = [operator.itemgetter(*keys)(birth) for birth in evolution["lineage"]] + later
        if run.algo == PBT:
            run.births = [
                (at, own, source, source) for at, own, source in checkpoint["population"]["rounds"]["lineage"]
            ]
        return


def _read_description(run: Run) -> None:
    try:
        if settings := read_settings(run.folder):
            if run.task == Run.task:
                run.task = str(settings.get("agent.experiment_name", run.task))
            run.settings, prefix = settings, "agent.algorithm."
            if f"{prefix}num_policies" in settings:
                run.algo = name_of({key.removeprefix(prefix): value for key, value in settings.items()})
    except InputError:
        run.damage.append("params/ cannot be read")
    try:
        if origin := read_origin(run.folder):
            run.task, run.algo = origin.task, origin.algo if _names_it_better(origin) else run.algo
    except InputError:
        run.damage.append(f"{MANIFEST} cannot be read")


def _names_it_better(origin: Origin) -> bool:
    """Whether ``--algo`` says more than the settings: for a variant of a recipe, such as CPO with β = 0.

    Otherwise the settings decide, because version 0.1 recorded an ``--algo`` that it had not applied to some configs.
    """
    is_variant = origin.algo in ALGORITHMS and algorithm_with(flattened(ALGORITHMS[origin.algo])) != origin.algo
    has_changes = any(override.startswith("agent.algorithm.") for override in origin.overrides)
    return bool(origin.request) and (is_variant or has_changes or origin.algo == STOCK)


def _steps_per_iteration(run: Run) -> int:
    scalars = run.logs.scalars
    if steps := scalars[_ENV_STEPS]:
        return round(steps[min(steps)] / (min(steps) + 1))
    # rsl_rl logs only the speed, rounded down. The run's own sizes make that exact, but leave out other ranks.
    sizes = [(fps + 0.5) * sum(scalars[tag].get(at, 0.0) for tag in _TIMES) for at, fps in scalars[_SPEED].items()]
    unit = run.settings.get("env.scene.num_envs", 1) * run.settings.get("agent.num_steps_per_env", 1)
    return unit * round(float(np.median(sizes)) / unit) if sizes else unit
