"""The trained policies that come with the package. Each is a run folder with one small checkpoint."""

from __future__ import annotations

import json
from pathlib import Path

import yaml

from isaaclab_sapg.core.trees import without
from isaaclab_sapg.core.validation import InputError

from .folder import checkpoints, write_atomically
from .stored import MANIFEST, read_configs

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
        for file in filter(Path.is_file, (SHIPPED / task).rglob("*")):
            if not (target := copy / file.relative_to(SHIPPED / task)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(target, file.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot copy the policy to {copy}: {error.strerror}. Start in a folder of yours.") from error
    return (copy / checkpoints(SHIPPED / task)[-1].name).resolve()


def pack(run: str | Path) -> None:
    """Make a run's last checkpoint its task's shipped policy, without what only resuming needs."""
    from .checkpoints import read_newest, write_checkpoint  # torch takes seconds to import.

    path, checkpoint = read_newest(Path(run))
    manifest = json.loads(path.with_name(MANIFEST).read_bytes())
    manifest["metadata"].pop("start", None)  # It is a path on the machine that trained it.
    folder = SHIPPED / manifest["task"]
    (folder / "params").mkdir(parents=True)
    for name, config in read_configs(Path(run)).items():
        (folder / "params" / f"{name}.yaml").write_text(yaml.dump(without(config, ["log_dir"]), sort_keys=False))
    del checkpoint["resume"]
    checkpoint["optimizer_state_dict"]["state"] = {}
    write_checkpoint(checkpoint, folder / path.name)
    (folder / MANIFEST).write_text(json.dumps({key: manifest[key] for key in ("task", "metadata")}, indent=1) + "\n")
