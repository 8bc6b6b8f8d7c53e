"""Scores runs by the results that ``evaluate`` left in their folders."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from isaaclab_sapg.ensemble.storage.transitions import LEADER
from isaaclab_sapg.runs.folder import EVALUATIONS, checkpoint_path
from isaaclab_sapg.validation import InputError

from .runs import Run

_CONDITIONS = ("num_envs", "episodes", "stochastic", "tolerance", "added_overrides")


def use_evaluations(runs: list[Run]) -> None:
    """Set every run's ``evaluated``. Raises :class:`InputError` unless a task's runs were all evaluated alike."""
    firsts: dict[str, tuple[Run, dict[str, Any]]] = {}
    for run in runs:
        run.evaluated, conditions = _read_newest(run)
        if run.evaluated:
            first, expected = firsts.setdefault(run.task, (run, conditions))
            if key := next((key for key in _CONDITIONS if conditions[key] != expected[key]), None):
                raise InputError(
                    f"{first.name} was evaluated with {key}={expected[key]} and {run.name} with {conditions[key]}, so"
                    " their scores do not compare. Evaluate all with the same --num_envs, --tolerance and other flags."
                )
    if not firsts:
        raise InputError("No run's last checkpoint has been evaluated. Run 'evaluate --checkpoint RUN' for each first.")


def _read_newest(run: Run) -> tuple[dict[str, float], dict[str, Any]]:
    """Return the means and the conditions of the last checkpoint's newest evaluation that has the leader."""
    for path in reversed(_files(run)):
        try:
            record = json.loads(path.read_bytes())
            leader = record["policies"].get(str(LEADER))
            if leader is None or record["task"] != run.task:
                continue
            means = {name: float(result["mean"]) for name, result in leader.items() if result["mean"] is not None}
            return means, {key: record[key] for key in _CONDITIONS}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            run.damage.append(f"{EVALUATIONS}/{path.name} cannot be read")
    return {}, {}


def _files(run: Run) -> list[Path]:
    """Oldest first. They go by their numbers, because copying a run changes the files' times."""
    stem = checkpoint_path(run.folder, run.num_iterations - 1).stem
    matches = ((re.fullmatch(rf"{stem}_(\d+)", file.stem), file) for file in run.folder.glob(f"{EVALUATIONS}/*.json"))
    return [file for _, file in sorted((int(match[1]), file) for match, file in matches if match)]
