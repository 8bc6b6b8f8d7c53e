"""Moves checkpoints of other runs to earlier_N/, so that training never overwrites them."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError

from .checkpoints import read_checkpoint
from .folder import BEST, EVALUATIONS, EVENT_FILES, checkpoints, locked, number_of, replay_path

EARLIER = "earlier"
"""``earlier_1``, ``earlier_2`` and so on hold what a later run in the same folder would have overwritten or hidden."""


class History:
    """Knows which checkpoints belong to this run: those that it wrote, and those that led to the one it loaded."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._own: set[tuple[Any, ...]] = set()
        self._log_sizes: dict[str, int] = {}
        """How many bytes of each TensorBoard file belong to this run."""

    def owns(self, path: Path) -> bool:
        return _identity(path) in self._own

    def wrote(self, path: Path, checkpoint: dict[str, Any]) -> None:
        self._own.add(_identity(path))
        self._log_sizes = _log_sizes(checkpoint) or self._log_sizes

    def resumed(self, checkpoint: dict[str, Any]) -> None:
        """Count everything in the folder as this run's."""
        self._own, self._log_sizes = set(map(_identity, self._files())), _log_sizes(checkpoint)

    def loaded(self, path: Path, checkpoint: dict[str, Any]) -> None:
        """Count only this checkpoint, and the earlier ones of its folder, as this run's."""
        is_here = any(path.samefile(file) for file in self._files())
        self._own = {_identity(file) for file in self._files() if is_here and _iteration(file) <= checkpoint["iter"]}
        self._log_sizes = _log_sizes(checkpoint) if is_here else {}

    def claim(self, path: Path, iteration: int) -> None:
        """Move the other run aside if writing to ``path`` would overwrite one of its numbered checkpoints."""
        if path in checkpoints(path.parent) and not self.owns(path):
            with locked(self.folder):
                self.move_others_aside(iteration)

    def move_others_aside(self, iteration: int) -> None:
        """Move the checkpoints of other runs, and this run's from ``iteration`` on, to a new folder, and say so."""
        numbered = checkpoints(self.folder)
        others = [f for f in self._files() if not self.owns(f) or (f in numbered and number_of(f) >= iteration)]
        if not others:
            return
        aside = next(path for index in count(1) if not (path := self.folder / f"{EARLIER}_{index}").exists())
        aside.mkdir()
        for log in self.folder.glob(EVENT_FILES):
            if size := self._log_sizes.get(log.name):  # Up to there, both runs are one.
                shutil.copy2(log, aside)
                os.truncate(log, min(size, log.stat().st_size))
            else:
                log.rename(aside / log.name)
        for file in others:  # Last and oldest first, so that a crash meanwhile leaves the earlier run resumable.
            for result in list(self.folder.glob(f"{EVALUATIONS}/{file.stem}_*")):  # Or they would score the new run.
                (aside / EVALUATIONS).mkdir(exist_ok=True)
                result.rename(aside / EVALUATIONS / result.name)
            if file in numbered and replay_path(file).exists():
                replay_path(file).rename(replay_path(aside / file.name))
            file.rename(aside / file.name)
        logger.warning(
            f"{self.folder} held {len(others)} checkpoint(s) that this run does not continue. They are now in"
            f" {aside.name}/, with their logs. To continue a run, call resume() before learn()."
        )

    def _files(self) -> list[Path]:
        return [*self.folder.glob(BEST), *checkpoints(self.folder)]


def _identity(path: Path) -> tuple[Any, ...]:
    status = path.stat()
    return path.name, status.st_ino, status.st_mtime_ns, status.st_size


def _iteration(path: Path) -> float:
    if path.name != BEST:
        return number_of(path)
    with suppress(InputError):
        return read_checkpoint(path)["iter"]
    return float("inf")


def _log_sizes(checkpoint: dict[str, Any]) -> dict[str, int]:
    return checkpoint["resume"]["log"]["event_files"] if "resume" in checkpoint else {}
