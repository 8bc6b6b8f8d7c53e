"""State outside the learner that resuming restores: Isaac Lab's curricula, and the global random generators."""

from __future__ import annotations

import random
from typing import Any

import numpy as np
import torch

from isaaclab_sapg.ensemble.env_hooks import task_of, terrain_of


def isaac_lab_state(env: Any) -> dict[str, Any]:
    """Return what Isaac Lab's own curriculum terms depend on: the step count and the terrain levels."""
    task, state = task_of(env), {}
    if hasattr(task, "common_step_counter"):
        state["steps"] = task.common_step_counter
        levels = getattr(terrain_of(env), "terrain_levels", None)
        if levels is not None and not hasattr(task, "curriculum_state"):
            state["levels"] = levels.cpu().clone()
    return state


def load_isaac_lab_state(env: Any, state: dict[str, Any]) -> None:
    """Restore :func:`isaac_lab_state`, and restart the episodes so that the curriculum terms see it."""
    if not state:
        return
    task = task_of(env)
    task.common_step_counter = state["steps"]
    if "levels" not in state:
        if hasattr(env, "reset"):  # rsl_rl's interface does not ask for one.
            env.reset()
        return
    terrain = terrain_of(env)
    terrain.terrain_levels[:] = state["levels"]
    terrain.env_origins[:] = terrain.terrain_origins[terrain.terrain_levels, terrain.terrain_types]
    # The reset would take the way from the old tile to the new one for distance walked, and promote the robot.
    terrain.update_env_origins = lambda *args, **kwargs: None
    try:
        env.reset()
    finally:
        del terrain.update_env_origins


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
