"""Scores runs by the results that ``evaluate`` left in their folders."""

from __future__ import annotations

import json
import re
from itertools import pairwise
from pathlib import Path

from isaaclab_sapg.algorithms.report import LEADER
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.folder import EVALUATIONS, checkpoints, number_of

from .runs import Evaluation, Run

_CONDITIONS = ("num_envs", "episodes", "stochastic", "tolerance", "added_overrides")


def use_evaluations(runs: list[Run]) -> None:
    """Set every run's ``evaluations``."""
    for run in runs:
        files = _files(run)
        known = {run.num_iterations, *(number_of(path) + 1 for path in checkpoints(run.folder)), *files}
        run.evaluations = {done: _read_newest(run, files.get(done, [])) for done in sorted(known)}


def check_evaluated_alike(runs: list[Run], steps: int) -> None:
    """Raise :class:`InputError` unless the evaluations that score these runs of one task had the same flags."""
    used = [(run.name, found.conditions) for run in runs if (found := run.evaluation(steps))]
    for (first, expected), (name, conditions) in pairwise(used):
        if key := next((key for key in _CONDITIONS if conditions[key] != expected[key]), None):
            raise InputError(
                f"{first} was evaluated with {key}={expected[key]} and {name} with {conditions[key]}, so their scores"
                " do not compare. Evaluate all with the same --num_envs, --tolerance and other flags."
            )


def _read_newest(run: Run, files: list[Path]) -> Evaluation | None:
    """Return the newest of a checkpoint's evaluations that has the leader."""
    for path in reversed(files):
        try:
            record = json.loads(path.read_bytes())
            leader = record["policies"].get(str(LEADER))
            if leader is None or record["task"] != run.task:
                continue
            means = {name: float(result["mean"]) for name, result in leader.items() if result["mean"] is not None}
            return Evaluation(means, {key: record[key] for key in _CONDITIONS})
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            run.damage.append(f"{EVALUATIONS}/{path.name} cannot be read")
    return None


def _files(run: Run) -> dict[int, list[Path]]:
    """By the checkpoint's number of iterations, oldest first. The names tell, because a copy has other times."""
    matches = (
        (re.fullmatch(r"model_(\d+)_(\d+)", file.stem), file) for file in run.folder.glob(f"{EVALUATIONS}/*.json")
    )
    files: dict[int, list[Path]] = {}
    for iteration, _, file in sorted((int(match[1]), int(match[2]), file) for match, file in matches if match):
        files.setdefault(iteration + 1, []).append(file)
    return files
