"""The files of a run folder that keep it consistent across stops. Imports nothing heavy."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from isaaclab_sapg.core.files import PARTIAL, written_whole
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError, SaveError

BEST = "best.pt"
"""Not ``model_*.pt``, which Isaac Lab would take for the latest checkpoint."""
PID = "pid"
"""Holds rank 0's process ID while it trains. One that is left behind tells of a stop without saving."""
STOP_MARKER = "stopped"
"""Written after a signal, once the run is saved. A job script reads this where torchrun hides the exit status."""
DISCARDED = "discarded"
"""The folder for damaged checkpoints, and for the logs of iterations that a resumed run repeats."""
EVALUATIONS = "evaluations"
"""The folder for the results of ``evaluate``, named ``<checkpoint>_<number>.json``."""
EVENT_FILES = "events.out.tfevents.*"
RESUMING = "To continue a run, repeat its command with --run_dir FOLDER. To start a new one from it, use --checkpoint."

_LOCK = ".lock"
_held: set[Path] = set()


def checkpoint_path(folder: Path, iteration: int) -> Path:
    return folder / f"model_{iteration}.pt"


def replay_path(checkpoint: Path) -> Path:
    """Return the file for an off-policy learner's replay buffer at this numbered checkpoint."""
    return checkpoint.with_name(checkpoint.name.replace("model_", "replay_"))


def checkpoints(folder: Path) -> list[Path]:
    """Return the run's numbered checkpoints, oldest first."""
    matches = ((re.fullmatch(r"model_(\d+)\.pt", file.name), file) for file in folder.glob("*.pt"))
    return [file for _, file in sorted((int(match[1]), file) for match, file in matches if match)]


def number_of(checkpoint: Path) -> int:
    return int(checkpoint.stem.removeprefix("model_"))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other processes. The system lets go when this one ends, in whatever way.

    Not with ``filelock``: where a file system has no locks, that leaves a marker which outlives a killed job, and would
    keep the job's next node out.
    """
    folder = folder.resolve()
    if folder in _held:
        yield
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = (folder / _LOCK).open("a")
    except OSError as error:
        raise InputError(f"Cannot write to the run folder {folder}: {error.strerror}. Choose another.") from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another process is training in {folder}. Stop it, or choose another folder.") from None
        except OSError as error:
            logger.warning(f"{folder} cannot be locked ({error.strerror}). Start only one process on it.")
        for leftover in folder.glob(f"{PARTIAL}*"):
            leftover.unlink()
        _held.add(folder)
        try:
            yield
        finally:
            _held.remove(folder)


def is_locked(folder: Path) -> bool:
    """Whether a process is training in the folder."""
    try:
        with (folder / _LOCK).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def write_atomically(path: Path, content: bytes) -> None:
    """Write the file in one step, so that a crash or a full disk never leaves half of it under its name."""
    with written_whole(path) as partial:
        partial.write_bytes(content)


@contextmanager
def explaining_write_errors(folder: Path | None) -> Iterator[None]:
    """Turn a failed write, such as on a full disk, into an error that says how to go on."""
    try:
        yield
    except OSError as error:
        raise SaveError(
            f"Cannot write to {folder}: {error.strerror or error}. Earlier checkpoints are intact. Make room, and"
            " resume the run."
        ) from error


def discard(file: Path, start: int = 0) -> None:
    """Move the file, or its bytes from ``start`` on, to where neither this package nor TensorBoard reads them."""
    folder = file.parent / DISCARDED
    folder.mkdir(exist_ok=True)
    descriptor, target = tempfile.mkstemp(".old", file.name.replace("tfevents.", "") + ".", folder)
    with open(descriptor, "wb") as rest:
        if start == 0:
            file.replace(target)
            return
        with file.open("r+b") as source:
            source.seek(start)
            shutil.copyfileobj(source, rest)
            source.truncate(start)


def mark_logs(folder: Path) -> dict[str, int]:
    """Put the TensorBoard files on the disk, and return their sizes."""
    sizes = {}
    for path in folder.glob(EVENT_FILES):
        with path.open("rb") as file:
            os.fsync(file.fileno())
        sizes[path.name] = path.stat().st_size
    return sizes


def rewind_logs(folder: Path, sizes: Mapping[str, int]) -> None:
    """Take the TensorBoard files back to :func:`mark_logs`.

    TensorBoard's own ``purge_step`` hides repeats from some readers only, and would take rsl_rl's curves over time,
    whose steps are seconds, for iterations.
    """
    for path in folder.glob(EVENT_FILES):
        if path.stat().st_size > sizes.get(path.name, 0):
            discard(path, sizes.get(path.name, 0))
