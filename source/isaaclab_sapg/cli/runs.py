"""Run folders: creating them, finding checkpoints in them, and reading how they were made."""

from __future__ import annotations

import json
import re
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from isaaclab_sapg.ensemble.recipes import ALGORITHMS, DEFAULT_ALGORITHM
from isaaclab_sapg.validation import InputError, suggest

LOG_ROOT = Path("logs", "rsl_rl")
MANIFEST = "run.json"
"""Isaac Lab's description of a run. The algorithm and the overrides go in its ``metadata``."""


class Origin(NamedTuple):
    """The command that made a run."""

    task: str
    algo: str
    agent: str | None
    overrides: list[str]
    external_callback: str | None


def create_run_folder(run_dir: Path | None, experiment_name: str, run_name: str) -> Path:
    """Create ``run_dir``, or else a new folder where Isaac Lab would. Never returns one that holds a run."""
    try:
        if run_dir is not None:
            if _checkpoints(run_dir):
                raise InputError(
                    f"{run_dir} already holds a run. Choose another --run_dir, and pass --checkpoint {run_dir} to"
                    " start from its weights."
                )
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


def find_checkpoint(text: str, task: str | None) -> Path:
    """Return the file that ``--checkpoint`` means: a file, a run folder's last, or ``latest`` among all runs."""
    path = Path(text).expanduser()
    if text == "latest" and not path.exists():
        runs = [manifest.parent for manifest in LOG_ROOT.glob(f"*/*/{MANIFEST}")]
        files = [found[-1] for run in runs if (found := _checkpoints(run)) and _is_ours(run, task)]
        if not files:
            raise InputError(
                f"There is no run{f' of {task}' if task else ''} under {LOG_ROOT.resolve()}. Train first, or pass"
                " --checkpoint with a run folder."
            )
        return max(files, key=lambda file: file.stat().st_mtime).resolve()
    if path.is_dir():
        if files := _checkpoints(path):
            return files[-1].resolve()
        inner = sorted(file.parent for pattern in ("*/model_*.pt", "*/*/model_*.pt") for file in path.glob(pattern))
        hint = f"Did you mean '{inner[-1]}'?" if inner else "Pass a run folder, or a file in one."
        raise InputError(f"{path} holds no model_<iteration>.pt checkpoint. {hint}")
    if not path.is_file():
        neighbours = [str(other) for other in path.parent.glob("*") if other.is_dir() or other.suffix == ".pt"]
        hint = suggest(path, neighbours) if neighbours else "Pass a run folder, a file in one, or 'latest'."
        raise InputError(f"There is no checkpoint {path}. {hint}")
    return path.resolve()


def read_origin(run: Path) -> Origin | None:
    """Return how the run was made, by this package's commands or Isaac Lab's, or None if it does not say."""
    if not (run / MANIFEST).is_file():
        return None
    try:
        manifest = json.loads((run / MANIFEST).read_text(encoding="utf-8"))
        metadata: dict[str, Any] = manifest["metadata"]
        agent = metadata.get("agent")
        overrides = [str(override) for override in metadata.get("overrides", [])]
        algo = metadata.get("algo") or algorithm_of(agent)
        return Origin(str(manifest["task"]), algo, agent, overrides, metadata.get("external_callback"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{run / MANIFEST} is damaged ({error!r}). Move it away, and pass --task.") from error


def algorithm_of(agent: str | None) -> str:
    """Return the algorithm that a registry key such as ``rsl_rl_cpo_cfg_entry_point`` names, or the default."""
    return next((algo for algo in ALGORITHMS if agent == f"rsl_rl_{algo}_cfg_entry_point"), DEFAULT_ALGORITHM)


def _checkpoints(run: Path) -> list[Path]:
    """Return the run's numbered checkpoints, oldest first."""
    numbered = {
        int(match[1]): file for file in run.glob("*.pt") if (match := re.fullmatch(r"model_(\d+)\.pt", file.name))
    }
    return [numbered[iteration] for iteration in sorted(numbered)]


def _is_ours(run: Path, task: str | None) -> bool:
    """Whether the run is an ensemble's, and of this task. Stock PPO runs share the log folder."""
    try:
        origin = read_origin(run)
        is_ensemble = "isaaclab_sapg" in (run / "params" / "agent.yaml").read_text(encoding="utf-8")
    except (InputError, OSError):
        return False
    return origin is not None and is_ensemble and task in (None, origin.task)
