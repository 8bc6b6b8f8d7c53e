"""The file of finished trials, from which a benchmark resumes."""

from __future__ import annotations

import csv
import io
import math
import multiprocessing
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import get_type_hints

import torch

from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.folder import explaining_write_errors, write_atomically

from .trials import Trial, run_trial

_HEADER = [*Trial._fields, "score"]


class Ledger:
    """Scores by trial, kept as CSV."""

    def __init__(self, path: Path, device: str, jobs: int) -> None:
        self._path, self._device, self._jobs = path, device, jobs
        self.scores = _read(path) if path.exists() else {}

    def complete(self, trials: Iterable[Trial]) -> None:
        """Run those that have no score yet. Each is in the file as soon as it ends."""
        due = [trial for trial in dict.fromkeys(trials) if trial not in self.scores]
        for done, (trial, score) in enumerate(self._run(due), start=1):
            self.scores[trial] = score = round(score, 4)
            self._write()
            logger.info(
                f"{done}/{len(due)}: {trial.method} on {trial.task}, entropy_coef {trial.entropy_coef:g}, desired_kl"
                f" {trial.desired_kl:g}, {trial.num_envs} environments, seed {trial.seed}: {score:.2f}"
            )

    def _run(self, trials: list[Trial]) -> Iterator[tuple[Trial, float]]:
        work = partial(_scored, device=self._device)
        if self._jobs == 1 or not trials:
            yield from map(work, trials)
            return
        with multiprocessing.get_context("spawn").Pool(self._jobs) as pool:
            yield from pool.imap_unordered(work, trials)

    def _write(self) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([_HEADER, *((*t, x) for t, x in sorted(self.scores.items()))])
        with explaining_write_errors(self._path.parent):
            write_atomically(self._path, text.getvalue().encode())


def _scored(trial: Trial, device: str) -> tuple[Trial, float]:
    """On one thread, so that a score does not depend on the number of cores or jobs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return trial, run_trial(trial, device)
    finally:
        torch.set_num_threads(threads)


def _read(path: Path) -> dict[Trial, float]:
    kinds, scores = get_type_hints(Trial).values(), {}
    try:
        header, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        if header != _HEADER:
            raise ValueError(f"its columns are not {','.join(_HEADER)}")
        for *fields, score in filter(None, rows):
            if not math.isfinite(float(score)):
                raise ValueError(f"a score is {score}")
            scores[Trial(*(kind(field) for kind, field in zip(kinds, fields, strict=True)))] = float(score)
    except (ValueError, OSError, csv.Error) as error:
        raise InputError(f"{path} is not a file of this benchmark's trials: {error}. Name another.") from None
    return scores
