"""Reads and writes checkpoint files."""

from __future__ import annotations

import io
import os
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from isaaclab_sapg.core.files import written_whole
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.plain import storable
from isaaclab_sapg.core.validation import InputError

from .folder import checkpoints, discard, replay_path, write_atomically
from .migrations import upgraded

_HARMLESS: list[Any] = [
    *(np.ndarray, np.dtype, *(type(np.dtype(code)) for code in "?bBhHiIlLqQefd")),
    *(np.zeros(0).__reduce__()[0], np.float64().__reduce__()[0]),
]
"""NumPy's numbers and their arrays, which format 1 and rsl_rl's own runner may hold."""


class DamagedError(InputError):
    """A file that is not a whole checkpoint of anyone's."""


def write_checkpoint(checkpoint: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write the file atomically."""
    content = io.BytesIO()  # torch would report a full disk as a failure of its archive.
    torch.save(storable(checkpoint), content)
    write_atomically(Path(path), content.getvalue())


def read_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Load a checkpoint onto the CPU, running no code from it. Raises :class:`InputError` for any other file."""
    return upgraded(_read_archive(path), str(path))


def _read_archive(path: str | os.PathLike[str]) -> Any:
    if not Path(path).is_file():
        raise InputError(f"There is no checkpoint file {path}.")
    try:
        content = io.BytesIO(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        if zipfile.ZipFile(content).testzip():  # torch writes checksums, but does not check them.
            raise zipfile.BadZipFile
        content.seek(0)
        with torch.serialization.safe_globals(_HARMLESS):
            return torch.load(content, weights_only=True, map_location="cpu")
    except pickle.UnpicklingError as error:  # Its checksums hold, so it is as it was written.
        raise InputError(
            f"{path} holds Python objects, and reading those could run code. If you trust it, read it with"
            " torch.load(weights_only=False), replace them by plain values, and save it again."
        ) from error
    except Exception as error:  # A damaged archive or pickle can raise nearly anything.
        raise DamagedError(
            f"{path} is damaged or is not a checkpoint ({type(error).__name__}). Use a model_<iteration>.pt file"
            " from a run folder."
        ) from error


def read_newest(folder: Path, discard_damaged: bool = False) -> tuple[Path, dict[str, Any]]:
    """Return the newest sound one of a run folder's numbered checkpoints, warning of any newer ones."""
    damaged: list[Path] = []
    for path in reversed(checkpoints(folder)):
        try:
            checkpoint = read_checkpoint(path)
        except DamagedError:
            damaged.append(path)
            continue
        for file in damaged:
            logger.warning(f"{file} is damaged. Using {path.name} instead.")
            if discard_damaged:
                discard(file)
        return path, checkpoint
    raise InputError(f"Every numbered checkpoint in {folder} is damaged. Restore one, or use another folder.")


def write_replay(state: dict[str, Any], checkpoint: Path) -> None:
    """Write a replay buffer beside its checkpoint. It goes straight to the disk, as it may fill the memory."""
    with written_whole(replay_path(checkpoint)) as partial, partial.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:  # torch reports a full disk as a failure of its archive.
            raise OSError(f"the replay buffer does not fit ({error})") from error


def read_replay(checkpoint: Path) -> dict[str, Any] | None:
    """Return the checkpoint's replay buffer, mapped from the disk, or None if it is missing or damaged."""
    with suppress(OSError, RuntimeError, pickle.UnpicklingError):
        return torch.load(replay_path(checkpoint), weights_only=True, map_location="cpu", mmap=True)
    return None
