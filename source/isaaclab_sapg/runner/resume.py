"""What resuming needs beyond the learner's own checkpoint: each rank's state, and the same experiment as before."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from isaaclab_sapg.distributed import world_size
from isaaclab_sapg.ensemble.algorithm import Ensemble
from isaaclab_sapg.runs.checkpoints import read_newest
from isaaclab_sapg.runs.folder import PID, checkpoints, explaining_write_errors, locked, rewind_logs
from isaaclab_sapg.runs.sameness import check_unchanged
from isaaclab_sapg.trees import flattened
from isaaclab_sapg.validation import InputError

from . import surroundings


def rank_state(alg: Ensemble, env: Any) -> dict[str, Any]:
    """Return what differs from rank to rank, on the host."""
    return {
        "random": surroundings.random_state(alg.device),
        "curriculum": surroundings.curriculum_state(env),
        "isaac_lab": surroundings.isaac_lab_state(env),
        "last_episodes": {name: values.cpu() for name, values in alg.episodes.last.items()},
        "is_eligible": alg.evolution.is_eligible.cpu() if alg.evolution else None,
    }


def load_rank_state(alg: Ensemble, env: Any, state: dict[str, Any]) -> None:
    """Restore :func:`rank_state`, but for the curriculum, which loads with the learner."""
    # First, so that the restarted episodes do not begin as the run's first ones did.
    surroundings.load_random_state(state["random"], alg.device)
    surroundings.load_isaac_lab_state(env, state["isaac_lab"])
    alg.episodes.last = {name: values.to(alg.device) for name, values in state["last_episodes"].items()}
    if alg.evolution:
        alg.evolution.is_eligible = state["is_eligible"].to(alg.device)


def reopen(folder: Path | None, alg: Ensemble) -> dict[str, Any] | None:
    """Return the checkpoint to resume from, if there is one, and take the folder's logs back to it."""
    if folder is None:
        raise InputError("There is no run to resume without a log_dir. Pass one to EnsembleRunner.")
    with locked(folder), explaining_write_errors(folder):
        if not checkpoints(folder):
            rewind_logs(folder, {})
            return None
        path, checkpoint = read_newest(folder, discard_damaged=True)
        check_same_batch(checkpoint, alg.storage.num_envs, alg.storage.num_transitions_per_env)
        check_unchanged(flattened(checkpoint["ensemble_cfg"]), flattened(alg.save()["ensemble_cfg"]))
        if (folder / PID).exists():
            print(f"[WARNING] The run last stopped without saving. Any iterations after {path.name} are repeated.")
        rewind_logs(folder, checkpoint["resume"]["log"]["event_files"])
        return checkpoint


def check_same_batch(checkpoint: dict[str, Any], num_envs: int, num_steps: int) -> None:
    """Raise :class:`InputError` unless the checkpoint can be resumed with rollouts of this size on every rank."""
    if "resume" not in checkpoint:
        raise InputError(
            "The run in this folder cannot be resumed, because another runner than isaaclab_sapg's saved it."
            " Start a new run from its checkpoint, in another folder."
        )
    saved = checkpoint["resume"] | {"the number of processes": len(checkpoint["resume"]["ranks"])}
    present = {"the number of processes": world_size(), "num_envs": num_envs, "num_steps_per_env": num_steps}
    check_unchanged({key: saved[key] for key in present}, present)
