"""Finds the run that saved last, among all that were started from the working directory."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from isaaclab_sapg.core.validation import InputError

from .folder import checkpoints
from .pretrained import COPIES
from .stored import MANIFEST, read_manifest, read_settings

LOGS = Path("logs")
RUN_DIRS = LOGS / "run_dirs.txt"
"""Lists the runs that ``--run_dir`` put outside ``logs/``, one a line."""


def remember_run(folder: Path) -> None:
    """Let :func:`find_latest` find the run, wherever it is."""
    with suppress(OSError):  # A working directory that cannot be written is no reason to stop a run.
        name = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
        if not folder.is_relative_to(LOGS.resolve()) and name not in _remembered():
            LOGS.mkdir(exist_ok=True)
            with RUN_DIRS.open("ab") as file:  # Appending loses no line when several runs start at once.
                file.write(os.fsencode(name) + b"\n")


def find_latest(task: str | None) -> Path:
    """Return the folder of this package's run with the newest checkpoint, of one task or of any."""
    runs = [run for run in (*_folders_in_logs(), *_remembered()) if os.path.isfile(run / MANIFEST)]
    files = [found[-1] for run in runs if (found := checkpoints(run))]
    for file in sorted(files, key=lambda file: file.stat().st_mtime, reverse=True):
        if _is_ours(file.parent, task):
            return file.parent.resolve()
    raise InputError(
        f"There is no run{f' of {task}' if task else ''} under {LOGS.resolve()}. Train first, or pass --checkpoint"
        " with a run folder."
    )


def _remembered() -> list[Path]:
    lines = RUN_DIRS.read_bytes().splitlines() if RUN_DIRS.is_file() else []
    return [Path(os.fsdecode(line)) for line in lines]


def _folders_in_logs() -> Iterator[Path]:
    """Links are followed, because on a cluster a part of ``logs/`` often lies on another disk."""
    seen = {COPIES.resolve()}
    for name, inner, _ in os.walk(LOGS, followlinks=True):
        if (folder := Path(name).resolve()) in seen:
            inner.clear()
        else:
            seen.add(folder)
            yield folder


def _is_ours(run: Path, task: str | None) -> bool:
    """Whether this package trained the run, and on this task. Isaac Lab's own runs share the log folder."""
    try:
        manifest = read_manifest(run)
        if manifest is None or task not in (None, manifest.task):
            return False
        return bool(manifest.request) or "agent.algo" in read_settings(run)
    except PermissionError:  # Another user's run.
        return False
