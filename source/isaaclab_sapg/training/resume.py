"""What resuming needs besides the learner's checkpoint: each rank's state, and the run's stored settings."""

from __future__ import annotations

import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from isaaclab_sapg.algorithms.learner import Learner
from isaaclab_sapg.core.distributed import world_size
from isaaclab_sapg.core.env_hooks import curriculum_state, isaac_lab_state, load_isaac_lab_state, start_bank_of
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.trees import flattened, merged, nested, without
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.checkpoints import read_newest, read_replay
from isaaclab_sapg.runs.comparing import Difference, differences, refuse, say_kept
from isaaclab_sapg.runs.folder import PID, checkpoints, explaining_write_errors, locked, replay_path, rewind_logs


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
    """Restore :func:`rank_state`, except for the curriculum, which loads with the learner."""
    # First, so that the restarted episodes do not begin as the run's first ones did.
    load_random_state(state["random"], alg.device)
    if (bank := start_bank_of(env)) is not None and state.get("start_bank"):
        bank.load_state_dict(state["start_bank"])
    load_isaac_lab_state(env, state["isaac_lab"], always_reset=True)
    alg.load_rank_state(state)


def reopen(
    folder: Path | None, alg: Learner, given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Difference]] | None:
    """Take the folder's logs back to its newest checkpoint. Return that, and the stored settings that ``alg`` lacks.

    ``given`` is the config as the program passed it. A setting in it must not contradict the run.
    """
    if folder is None:
        raise InputError("There is no run to resume without a log_dir. Pass one to EnsembleRunner.")
    with locked(folder), explaining_write_errors(folder):
        if not checkpoints(folder):
            rewind_logs(folder, {})
            return None
        path, checkpoint = read_newest(folder, discard_damaged=True)
        check_same_batch(checkpoint, len(alg.policy_ids), alg.config["num_steps_per_env"])
        present = alg.save()
        if checkpoint["family"] != present["family"]:
            refuse([Difference(("the algorithm",), checkpoint["algo"], present["algo"])])
        sections = [name for name in alg.sections() if name in checkpoint["config"]]
        stored, built = ({name: each["config"].get(name) for name in sections} for each in (checkpoint, present))
        found = differences(stored, built)
        # Another algorithm's name stands for all of its defaults.
        typed = list(flattened(given)) if checkpoint["algo"] == present["algo"] else sections
        refuse([change for change in found if change.overlaps(typed)])
        say_kept(found)
        if (folder / PID).exists():
            logger.warning(f"The run last stopped without saving. Any iterations after {path.name} are repeated.")
        rewind_logs(folder, checkpoint["resume"]["log"]["event_files"])
        return checkpoint, found


def with_stored(cfg: dict[str, Any], changes: list[Difference]) -> dict[str, Any]:
    """Return the config with the stored value of each of these settings."""
    for change in changes:
        cfg = merged(cfg, nested({change.key: change.stored})) if change.is_stored else without(cfg, [change.key])
    return cfg


def check_same_batch(checkpoint: dict[str, Any], num_envs: int, num_steps: int) -> None:
    """Raise :class:`InputError` unless the checkpoint can be resumed with rollouts of this size on every rank."""
    if "resume" not in checkpoint:
        raise InputError(
            "The run in this folder cannot be resumed, because another runner than isaaclab_sapg's saved it."
            " Start a new run from its checkpoint, in another folder."
        )
    saved = checkpoint["resume"] | {"the number of processes": len(checkpoint["resume"]["ranks"])}
    present = {"the number of processes": world_size(), "num_envs": num_envs, "num_steps_per_env": num_steps}
    refuse(differences({key: saved[key] for key in present}, present))


def random_state(device: str) -> dict[str, Any]:
    """Return the state of Python's, NumPy's and torch's generators, as tensors and plain values."""
    kind, key, *rest = np.random.get_state()
    state = {
        "python": random.getstate(),
        "numpy": (kind, np.asarray(key).tolist(), *rest),
        "cpu": torch.get_rng_state(),
    }
    return state | ({"cuda": torch.cuda.get_rng_state(device)} if torch.device(device).type == "cuda" else {})


def load_random_state(state: dict[str, Any], device: str) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["cpu"])
    if "cuda" in state and torch.device(device).type == "cuda":
        torch.cuda.set_rng_state(state["cuda"], device)


def load_replay(alg: Learner, checkpoint: Path) -> None:
    if (state := read_replay(checkpoint)) is None:
        logger.warning(f"{replay_path(checkpoint).name} is missing or damaged. The run fills a new replay buffer.")
    else:
        alg.replay.load_state_dict(state)
