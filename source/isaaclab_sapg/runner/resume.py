"""What resuming needs beyond the learner's own checkpoint: each rank's state, and the same experiment as before."""

from __future__ import annotations

from dataclasses import asdict
from functools import reduce
from pathlib import Path
from typing import Any

from isaaclab_sapg.distributed import world_size
from isaaclab_sapg.ensemble.algorithm import Ensemble
from isaaclab_sapg.ensemble.config.former_defaults import CHOSEN, completed, kept_defaults, notice
from isaaclab_sapg.ensemble.env_hooks import curriculum_state, start_bank_of
from isaaclab_sapg.ensemble.learner import Learner
from isaaclab_sapg.ensemble.state.curricula import isaac_lab_state, load_isaac_lab_state
from isaaclab_sapg.ensemble.state.formats import is_ensembles
from isaaclab_sapg.runs.checkpoints import read_newest
from isaaclab_sapg.runs.folder import PID, checkpoints, explaining_write_errors, locked, rewind_logs
from isaaclab_sapg.runs.sameness import check_unchanged
from isaaclab_sapg.trees import flattened, merged, nested
from isaaclab_sapg.validation import InputError

from .generators import load_random_state, random_state


def rank_state(alg: Learner, env: Any) -> dict[str, Any]:
    """Return what differs from rank to rank, on the host."""
    bank = start_bank_of(env)
    return {
        "random": random_state(alg.device),
        "curriculum": curriculum_state(env),
        "isaac_lab": isaac_lab_state(env),
        "start_bank": None if bank is None else bank.state_dict(),
        **alg.rank_state(),
    }


def load_rank_state(alg: Learner, env: Any, state: dict[str, Any]) -> None:
    """Restore :func:`rank_state`, but for the curriculum, which loads with the learner."""
    # First, so that the restarted episodes do not begin as the run's first ones did.
    load_random_state(state["random"], alg.device)
    if (bank := start_bank_of(env)) is not None and state.get("start_bank"):
        bank.load_state_dict(state["start_bank"])
    load_isaac_lab_state(env, state["isaac_lab"], always_reset=True)
    alg.load_rank_state(state)


def reopen(folder: Path | None, alg: Learner, cfg: dict[str, Any]) -> dict[str, Any] | None:
    """Return the checkpoint to resume from, if there is one, and take the folder's logs back to it."""
    if folder is None:
        raise InputError("There is no run to resume without a log_dir. Pass one to EnsembleRunner.")
    with locked(folder), explaining_write_errors(folder):
        if not checkpoints(folder):
            rewind_logs(folder, {})
            return None
        path, checkpoint = read_newest(folder, discard_damaged=True)
        check_same_batch(checkpoint, len(alg.policy_ids), cfg["num_steps_per_env"])
        if kept := keep_former_defaults(alg, checkpoint, cfg):
            print(f"[INFO] {notice(kept)}")
        check_unchanged(_definition(checkpoint), _definition(alg.save()))
        if (folder / PID).exists():
            print(f"[WARNING] The run last stopped without saving. Any iterations after {path.name} are repeated.")
        rewind_logs(folder, checkpoint["resume"]["log"]["event_files"])
        return checkpoint


def keep_former_defaults(alg: Learner, checkpoint: dict[str, Any], cfg: dict[str, Any]) -> dict[str, Any]:
    """Give the learner, and ``cfg``, the settings that were defaults when the run was saved. Return them."""
    if not (isinstance(alg, Ensemble) and is_ensembles(checkpoint)):
        return {}
    saved = flattened(checkpoint["ensemble_cfg"]["algorithm"])
    kept = kept_defaults(saved, flattened(asdict(alg.configured)), cfg.get(CHOSEN, ()))
    for key, value in kept.items():
        *groups, name = key.split(".")
        for settings in (alg.cfg, alg.configured, alg.train_cfg.algorithm):
            setattr(reduce(getattr, groups, settings), name, value)
    cfg["algorithm"] = merged(cfg["algorithm"], nested(kept))
    return kept


def _definition(checkpoint: dict[str, Any]) -> dict[str, Any]:
    learner = "an ensemble" if is_ensembles(checkpoint) else "rsl_rl's PPO"
    cfg = checkpoint.get("ensemble_cfg", {})
    algorithm = {"algorithm": completed(flattened(cfg["algorithm"]))} if cfg else {}
    return {"the learner": learner, **flattened(cfg | algorithm)}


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
