"""The trained policies that come with the package. Each is a run folder with one small checkpoint."""

from __future__ import annotations

import json
from pathlib import Path

from isaaclab_sapg.validation import InputError

from .description import MANIFEST
from .folder import checkpoints, write_atomically

SHIPPED = Path(__file__).with_name("policies")
COPIES = Path("logs", "pretrained")
"""Exports, videos and evaluations go beside a checkpoint, and so must not go into the package."""


def unpack(task: str | None) -> Path:
    """Return a copy of the task's policy. One that is there already is left as it is."""
    tasks = sorted(folder.name for folder in SHIPPED.iterdir())
    if task not in tasks:
        cause = "--checkpoint pretrained needs --task." if task is None else f"{task} has no pretrained policy."
        raise InputError(f"{cause} There is one for {', '.join(tasks)}.")
    copy = COPIES / task
    try:
        copy.mkdir(parents=True, exist_ok=True)
        for file in (SHIPPED / task).iterdir():
            if not (copy / file.name).exists():
                write_atomically(copy / file.name, file.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot copy the policy to {copy}: {error.strerror}. Start in a folder of yours.") from error
    return (copy / checkpoints(SHIPPED / task)[-1].name).resolve()


def pack(run: str | Path) -> None:
    """Make a run's last checkpoint its task's shipped policy, less what only training on in that run needs."""
    from .checkpoints import read_newest, write_checkpoint  # torch takes seconds to import.

    path, checkpoint = read_newest(Path(run))
    manifest = json.loads(path.with_name(MANIFEST).read_bytes())
    manifest["metadata"].pop("start", None)  # It is a path on the machine that trained it.
    folder = SHIPPED / manifest["task"]
    folder.mkdir(parents=True)
    del checkpoint["resume"]
    checkpoint["optimizer_state_dict"]["state"] = {}
    write_checkpoint(checkpoint, folder / path.name)
    (folder / MANIFEST).write_text(json.dumps({key: manifest[key] for key in ("task", "metadata")}, indent=1) + "\n")
