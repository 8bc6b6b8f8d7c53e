"""Decides which checkpoints a run folder holds."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from isaaclab_sapg.algorithms.learner import Learner
from isaaclab_sapg.algorithms.report import LEADER
from isaaclab_sapg.core.env_hooks import task_of
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.checkpoints import read_checkpoint, write_checkpoint, write_replay
from isaaclab_sapg.runs.folder import (
    BEST,
    PID,
    STOP_MARKER,
    checkpoint_path,
    checkpoints,
    replay_path,
    write_atomically,
)
from isaaclab_sapg.runs.history import History

_MIN_COVERAGE = 0.9
"""The share of the leader's environments that must have finished an episode. The first to finish are the shortest."""


class CheckpointManager:
    """Writes a run folder's checkpoints and markers. The best checkpoint waits in memory for the next numbered one."""

    def __init__(self, alg: Learner, env: Any, history: History, keep_last: int | None) -> None:
        self._history, folder = history, history.folder
        self._alg, self._task, self._folder, self._keep_last = alg, task_of(env), folder, keep_last
        history.move_others_aside(alg.iteration)
        (folder / STOP_MARKER).unlink(missing_ok=True)
        write_atomically(folder / PID, f"{os.getpid()}\n".encode())
        self._best_score: list[float] = []
        self._unsaved_best: dict[str, Any] | None = None
        if alg.iteration:
            with suppress(InputError):
                self._best_score = read_checkpoint(folder / BEST)["score"]

    def remember_if_best(self) -> None:
        """Remember the learner as it is now, if the leader has never done better."""
        alg, task = self._alg, self._task
        if alg.report.leader_coverage < _MIN_COVERAGE:
            return
        results = {name: means[LEADER] for name, means in alg.report.per_policy.items()}
        score = list(task.checkpoint_score(results)) if hasattr(task, "checkpoint_score") else [results["return"]]
        score = [float(part) for part in score]
        if score > self._best_score and not any(map(math.isnan, score)):  # Nothing would ever beat a NaN.
            self._best_score, best = score, alg.save() | {"iter": alg.iteration - 1, "infos": None, "score": score}
            if hasattr(task, "scored_curriculum_state"):  # The curriculum may have moved on since those episodes.
                best["curriculum"] = task.scored_curriculum_state()
            self._unsaved_best = copy.deepcopy(best)

    def save(self, iteration: int, stopping: bool, write: Callable[[str], None]) -> None:
        """Write the best checkpoint and ``write`` the numbered one. Only then remove those beyond ``keep_last``."""
        if self._unsaved_best is not None:
            write_checkpoint(self._unsaved_best, self._folder / BEST)
            self._history.wrote(self._folder / BEST, self._unsaved_best)
            self._unsaved_best = None
        path = checkpoint_path(self._folder, iteration)
        if self._alg.replay is not None:  # First, so that the newest checkpoint always has its own.
            write_replay(self._alg.replay.state_dict(), path)
        write(str(path))
        for replay in set(self._folder.glob(replay_path(Path("model_*.pt")).name)) - {replay_path(path)}:
            replay.unlink()
        if path.exists():  # A subclass of the runner may have written it, or changed it.
            self._history.wrote(path, {})
        if self._keep_last:
            for old in list(filter(self._history.owns, checkpoints(self._folder)))[: -int(self._keep_last)]:
                old.unlink()
        if stopping:
            (self._folder / STOP_MARKER).touch()
            logger.info(f"Stopped by a signal, and saved {path}")
