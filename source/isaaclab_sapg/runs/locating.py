"""Run folders: creating them, and finding checkpoints in them."""

from __future__ import annotations

from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from isaaclab_sapg.core.validation import InputError, suggest

from .folder import checkpoints
from .latest import LOGS, find_latest
from .pretrained import unpack
from .stored import MANIFEST, read_manifest

LOG_ROOT = LOGS / "rsl_rl"


def create_run_folder(run_dir: Path | None, experiment_name: str, run_name: str) -> Path:
    """Create ``run_dir``, or else a new folder where Isaac Lab would."""
    try:
        if run_dir is not None:
            run_dir.mkdir(parents=True, exist_ok=True)
            return run_dir.resolve()
        name = "_".join(filter(None, (datetime.now().strftime("%Y-%m-%d_%H-%M-%S"), run_name)))
        folders = (LOG_ROOT / experiment_name / (f"{name}_{index}" if index > 1 else name) for index in count(1))
        return next(filter(_claim, folders)).resolve()
    except OSError as error:
        raise InputError(f"Cannot create the run folder: {error}. Pass a writable --run_dir.") from error


def _claim(folder: Path) -> bool:
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True


def task_id(task: str | None) -> str | None:
    """Return the task as runs record it, without the ``module:`` that Gymnasium allows in front."""
    return task and task.split(":")[-1]


def find_checkpoint(text: str, task: str | None) -> Path:
    """Return the file or the run folder that ``--checkpoint`` means. ``latest`` is the run that saved last."""
    path, task = Path(text).expanduser(), task_id(task)
    if text == "latest" and not path.exists():
        return find_latest(task)
    if text == "pretrained" and not path.exists():
        return unpack(task)
    if path.is_dir():
        if checkpoints(path):
            return path.resolve()
        inner = sorted(file.parent for pattern in ("*/model_*.pt", "*/*/model_*.pt") for file in path.glob(pattern))
        hint = f"Did you mean '{inner[-1]}'?" if inner else "Pass a run folder, or a file in one."
        raise InputError(f"{path} holds no model_<iteration>.pt checkpoint. {hint}")
    if not path.is_file():
        neighbours = [str(other) for other in path.parent.glob("*") if other.is_dir() or other.suffix == ".pt"]
        hint = suggest(path, neighbours) if neighbours else "Pass a run folder, a file in one, or 'latest'."
        raise InputError(f"There is no checkpoint {path}. {hint}")
    return path.resolve()


def find_checkpoints(text: str, task: str | None) -> list[Path]:
    """Return what :func:`find_checkpoint` does, or all the runs in a folder of runs, such as a sweep's."""
    path, task = Path(text).expanduser(), task_id(task)
    if path.is_dir() and not checkpoints(path):
        runs = sorted(file.parent.resolve() for file in path.rglob(MANIFEST) if checkpoints(file.parent))
        if chosen := [run for run in runs if task in (None, getattr(read_manifest(run), "task", None))]:
            return chosen
        if runs:
            raise InputError(f"{path} holds no run of {task}. Leave --task out to take all its runs.")
    return [find_checkpoint(text, task)]


def open_checkpoint(found: Path) -> tuple[Path, dict[str, Any]]:
    """Read what :func:`find_checkpoint` found: the file, or the run folder's newest sound one."""
    # torch takes seconds to import.
    from .checkpoints import read_checkpoint, read_newest

    return read_newest(found) if found.is_dir() else (found, read_checkpoint(found))
