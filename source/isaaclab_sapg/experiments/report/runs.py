"""Finds run folders and reads each into plain data, whatever state it is in."""

from __future__ import annotations

import math
import os
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isaaclab_sapg.algorithms.registry import BASELINE
from isaaclab_sapg.algorithms.report import LEADER
from isaaclab_sapg.core.trees import flattened
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.checkpoints import DamagedError, read_checkpoint
from isaaclab_sapg.runs.credentials import without_credentials
from isaaclab_sapg.runs.folder import EVENT_FILES, PID, STOP_MARKER, checkpoints
from isaaclab_sapg.runs.history import EARLIER
from isaaclab_sapg.runs.stored import MANIFEST, read_manifest, read_settings

from .events import Logs, read_logs

STOCK_RETURN = "Train/mean_reward"
ESS, RATIO_DEVIATION, KL_MATRIX = "Ensemble/ess", "Ensemble/ratio_deviation", "Ensemble/kl_matrix"
CURRICULUM, TOLERANCE = "Curriculum/", "Curriculum/tolerance"
_SCORED_TOLERANCE = "Curriculum/scored_tolerance"
SATURATED, EXPLAINED, NOISE, RATE = (
    "Policy/saturated_actions",
    "Policy/explained_variance",
    "Policy/mean_std",
    "Loss/learning_rate",
)
_RESULT, _COVERAGE, _VALUE_LOSS = "Ensemble/leader_", "Ensemble/coverage", "Loss/value"
_ENV_STEPS, _SPEED, _TIMES = "Ensemble/env_steps", "Perf/total_fps", ("Perf/collection_time", "Perf/learning_time")
_BIRTH_TAGS = ("Evolution/child", "Evolution/parent_a", "Evolution/parent_b")

_FINAL_SHARE = 0.05
"""A run's final value is its mean over this last share of the iterations."""


class Evaluation(NamedTuple):
    """What ``evaluate`` measured of a checkpoint's leader, and with which flags."""

    means: dict[str, float]
    conditions: dict[str, Any]


@dataclass
class Run:
    name: str
    folder: Path
    logs: Logs
    task: str = "unnamed task"
    algo: str = BASELINE
    settings: dict[str, Any] = field(default_factory=dict)
    steps_per_iteration: int = 0
    """Of all environments and ranks."""
    births: list[tuple[int, int, int, int]] = field(default_factory=list)
    """The iteration, the child and its parents."""
    damage: list[str] = field(default_factory=list)
    start: str | None = None
    """The checkpoint that it started from."""
    biased_until: int = 0
    """Before this iteration, some environments had not finished an episode. Their episodes are the long ones."""
    evaluations: dict[int, Evaluation | None] | None = None
    """By the number of iterations behind each checkpoint, if these are to score the run in place of its logs."""
    notes: list[str] = field(default_factory=list)
    """Why it does not count in its task's table."""

    @property
    def iterations(self) -> list[int]:
        return sorted(self.logs.scalars[_SPEED])

    @property
    def num_iterations(self) -> int:
        """How many are complete, with those from before the logs begin."""
        return max(self.logs.scalars[_SPEED], default=-1) + 1

    @property
    def env_steps(self) -> int:
        return self.num_iterations * self.steps_per_iteration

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
        words += ["resumed", *self.notes] if self.logs.num_files > 1 else self.notes
        return ", ".join(words) + (f", damaged: {'; '.join(self.damage)}" if self.damage else "")

    def tag(self, metric: str) -> str:
        """Return where the run logs a metric. A name with a slash is a tag already."""
        if "/" in metric:
            return metric
        # A run under rsl_rl's own runner and PPO has none of our tags.
        is_foreign = metric == "return" and not self.logs.scalars[_ENV_STEPS]
        return STOCK_RETURN if is_foreign else _RESULT + metric

    def curve(self, metric: str) -> np.ndarray:
        """Return the rows iteration, environment steps, seconds of training and value. Shape ``[4, points]``."""
        scalars, iterations = self.logs.scalars, self.iterations
        seconds = np.cumsum([sum(scalars[tag].get(iteration, 0.0) for tag in _TIMES) for iteration in iterations])
        tag = self.tag(metric)
        values, first = scalars[tag], self.biased_until if tag == STOCK_RETURN or tag.startswith(_RESULT) else 0
        points = [
            (iteration, (iteration + 1) * self.steps_per_iteration, time, values[iteration])
            for iteration, time in zip(iterations, seconds, strict=True)
            if iteration >= first and math.isfinite(values.get(iteration, math.nan))
        ]
        return np.array(points, dtype=float).reshape(-1, 4).T

    def iterations_for(self, steps: int | None) -> int:
        """Return the number of iterations that comes nearest to so many environment steps. None stands for all."""
        return self.num_iterations if steps is None else max(round(steps / self.steps_per_iteration), 1)

    def final(self, metric: str, steps: int | None = None) -> float:
        """Return the metric's mean at the end of the run, or of its first ``steps``. NaN if it was not logged there."""
        iterations, _, _, values = self.curve(metric)
        end = self.iterations_for(steps)
        last = values[(iterations >= end - math.ceil(_FINAL_SHARE * end)) & (iterations < end)]
        return float(last.mean()) if len(last) and end <= self.num_iterations else math.nan

    def checkpoint_near(self, steps: int | None) -> int | None:
        """Return the key in ``evaluations`` that is less than an iteration, or 2%, from so many steps."""
        if steps is None:
            return self.num_iterations
        distances = {done: abs(done * self.steps_per_iteration - steps) for done in self.evaluations or ()}
        near = [done for done, distance in distances.items() if distance < max(self.steps_per_iteration, 0.02 * steps)]
        return min(near, key=distances.__getitem__, default=None)

    def evaluation(self, steps: int | None = None) -> Evaluation | None:
        return (self.evaluations or {}).get(self.checkpoint_near(steps) or 0)

    def score(self, metric: str, steps: int | None = None) -> float:
        """Return what the run is compared by, at its end or after ``steps``, or NaN."""
        if self.evaluations is None:
            return self.final(metric, steps)
        return found.means.get(metric, math.nan) if (found := self.evaluation(steps)) else math.nan

    def tolerance(self, steps: int | None = None) -> float:
        """Return the success tolerance at which :meth:`score` was earned [m], or NaN if the task has none."""
        if self.evaluations is None:
            tag = _SCORED_TOLERANCE if self.logs.scalars[_SCORED_TOLERANCE] else TOLERANCE
            return float(f"{self.final(tag, steps):.5g}")  # The logs hold 32-bit means.
        return (found.conditions["tolerance"] if (found := self.evaluation(steps)) else None) or math.nan

    def is_repeat_of(self, other: Run) -> bool:
        """Whether two runs of one experiment had the same seed. Where none is recorded, their logs tell."""
        seeds, other_seeds = ([run.settings.get(key) for key in ("agent.seed", "env.seed")] for run in (self, other))
        if seeds == other_seeds and {*seeds} - {None, -1}:
            return True
        own, others = self.logs.scalars, other.logs.scalars
        return bool(own[_VALUE_LOSS]) and own[_VALUE_LOSS] == others[_VALUE_LOSS]


def find_runs(folders: Iterable[Path], metric: str | None) -> list[Run]:
    """Return every run at or below the folders once, named by its path from where the folders branch.

    What a rerun has moved to ``earlier_N/`` is a run only where that folder is named itself.
    """
    found: set[Path] = set()
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Pass run folders, or folders that hold some.")
        files = (file for pattern in (EVENT_FILES, MANIFEST) for file in folder.rglob(pattern))
        runs = {file.parent.resolve() for file in files if not _is_set_aside(file.parent, folder)}
        if not runs:
            raise InputError(f"There is no run below {folder}. A run folder has a {MANIFEST} or a TensorBoard file.")
        found |= runs
    root = Path(os.path.commonpath([run.parent for run in found]))
    names = {run: os.fsencode(run.relative_to(root)).decode(errors="backslashreplace") for run in sorted(found)}
    return [read_run(run, name, metric) for run, name in names.items()]


def _is_set_aside(run: Path, named: Path) -> bool:
    return run != named and bool(re.fullmatch(rf"{EARLIER}_\d+", run.name)) and any(run.parent.glob(EVENT_FILES))


def read_run(folder: Path, name: str, metric: str | None) -> Run:
    """Read the logs, and learn what the run is from its description or else from its newest checkpoint."""
    prefixes = [_RESULT, _ENV_STEPS, _COVERAGE, ESS, RATIO_DEVIATION, KL_MATRIX, STOCK_RETURN, _VALUE_LOSS]
    prefixes += [CURRICULUM, "Perf/", "Evolution/", "PBT_", "Policy/", "Episode_", RATE]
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
    if scalars[_COVERAGE]:
        run.biased_until = min(
            (at for at, share in scalars[_COVERAGE].items() if share == 1), default=run.num_iterations
        )
    elif not scalars[_ENV_STEPS]:
        run.biased_until = _iterations_in_longest_episode(run)
    if not run.settings:  # Nothing says what it is, so it goes with the runs beside it.
        run.algo, run.settings = "ensemble" if scalars[_ENV_STEPS] else BASELINE, {"folder": folder.parent.name}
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
        if not _leader_has_finished_everywhere(checkpoint):  # For runs that do not log their coverage.
            run.biased_until = checkpoint["iter"] + 1
        if "algorithm" in checkpoint["config"]:  # rsl_rl's own runner records no settings.
            run.task, run.algo = checkpoint["task"], checkpoint["algo"]
            run.settings = flattened({"agent": without_credentials(checkpoint["config"])})
        # The logs have only one child of each generation.
        run.births = [*checkpoint["lineage"], *(birth for birth in run.births if birth[0] > checkpoint["iter"])]
        return


def _leader_has_finished_everywhere(checkpoint: dict[str, Any]) -> bool:
    for state in checkpoint.get("resume", {}).get("ranks", ()):
        returns = state["last_episodes"].get("return")
        if returns is not None and (returns.isnan() & (state.get("policy_ids", LEADER) == LEADER)).any():
            return False
    return True


def _iterations_in_longest_episode(run: Run) -> int:
    """Return the iteration in which the first episodes time out. rsl_rl's own runner records no more than that."""
    keys = ("env.episode_length_s", "env.sim.dt", "env.decimation", "agent.num_steps_per_env")
    seconds, *factors = (run.settings.get(key, 0) for key in keys)
    if not all(isinstance(value, int | float) and value > 0 for value in (seconds, *factors)):
        return 0
    return min(run.iterations, default=0) + math.ceil(round(seconds / math.prod(factors), 6)) - 1


def _read_description(run: Run) -> None:
    try:
        if settings := read_settings(run.folder):
            if run.task == Run.task:
                run.task = str(settings.get("agent.experiment_name", run.task))
            run.settings, run.algo = settings, settings.get("agent.algo", run.algo)
    except InputError:
        run.damage.append("params/ cannot be read")
    try:
        if manifest := read_manifest(run.folder):
            run.task = manifest.task
            run.start = (
                manifest.checkpoint if manifest.checkpoint == "pretrained" else manifest.start or manifest.checkpoint
            )
    except InputError:
        run.damage.append(f"{MANIFEST} cannot be read")


def _steps_per_iteration(run: Run) -> int:
    scalars = run.logs.scalars
    if steps := scalars[_ENV_STEPS]:
        return round(steps[min(steps)] / (min(steps) + 1))
    # rsl_rl logs only the speed, rounded down. The run's own sizes make that exact, but leave out other ranks.
    sizes = [(fps + 0.5) * sum(scalars[tag].get(at, 0.0) for tag in _TIMES) for at, fps in scalars[_SPEED].items()]
    unit = run.settings.get("env.scene.num_envs", 1) * run.settings.get("agent.num_steps_per_env", 1)
    return unit * max(round(float(np.median(sizes)) / unit), 1) if sizes else unit
