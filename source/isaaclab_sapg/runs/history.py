"""Which of a run folder's files are a learner's own past. The others make way before it writes, and are kept whole."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from isaaclab_sapg.validation import InputError

from .checkpoints import read_checkpoint
from .folder import BEST, EVALUATIONS, EVENT_FILES, checkpoints, locked, number_of

EARLIER = "earlier"
"""``earlier_1``, ``earlier_2`` and so on hold what a later run in the same folder would have overwritten or hidden."""


class History:
    """A checkpoint is the learner's own if it wrote it, or continues from it or from a later one of the same folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._own: set[tuple[Any, ...]] = set()
        self._log_sizes: dict[str, int] = {}
        """How much of each TensorBoard file tells of this learner."""

    def owns(self, path: Path) -> bool:
        return _identity(path) in self._own

    def wrote(self, path: Path, checkpoint: dict[str, Any]) -> None:
        self._own.add(_identity(path))
        self._log_sizes = _log_sizes(checkpoint) or self._log_sizes

    def resumed(self, checkpoint: dict[str, Any]) -> None:
        """Take all that the folder holds for the learner's past."""
        self._own, self._log_sizes = set(map(_identity, self._files())), _log_sizes(checkpoint)

    def loaded(self, path: Path, checkpoint: dict[str, Any]) -> None:
        """Forget the past, but for what led to this checkpoint, from whose iteration the learner counts on."""
        is_here = any(path.samefile(file) for file in self._files())
        self._own = {_identity(file) for file in self._files() if is_here and _iteration(file) <= checkpoint["iter"]}
        self._log_sizes = _log_sizes(checkpoint) if is_here else {}

    def claim(self, path: Path, iteration: int) -> None:
        """Make way if writing to ``path`` would overwrite another run's numbered checkpoint."""
        if path in checkpoints(path.parent) and not self.owns(path):
            with locked(self.folder):
                self.make_way(iteration)

    def make_way(self, iteration: int) -> None:
        """Move aside what is not the past of a learner that has completed so many iterations, and say so."""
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
            file.rename(aside / file.name)
        print(
            f"[WARNING] {self.folder} held {len(others)} checkpoint(s) that this run does not continue. They are now in"
            f" {aside.name}/, with their logs. To continue a run, call resume() before learn().",
            flush=True,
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
