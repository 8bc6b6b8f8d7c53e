"""What Isaac Lab's own curriculum terms depend on: the step count and the terrain levels."""

from __future__ import annotations

from typing import Any

import torch

from isaaclab_sapg.ensemble.env_hooks import task_of, terrain_of


def resampled(values: torch.Tensor, count: int) -> torch.Tensor:
    """Spread one value per environment evenly over another number of environments."""
    return values[torch.arange(count) * len(values) // count]


def isaac_lab_state(env: Any) -> dict[str, Any]:
    task, state = task_of(env), {}
    if hasattr(task, "common_step_counter"):
        state["steps"] = task.common_step_counter
        levels = getattr(terrain_of(env), "terrain_levels", None)
        if levels is not None and not hasattr(task, "curriculum_state"):
            state["levels"] = levels.cpu().clone()
    return state


def load_isaac_lab_state(env: Any, state: dict[str, Any], always_reset: bool = False) -> None:
    """Restore :func:`isaac_lab_state`. Episodes restart if there are curriculum terms, so that those see it.

    The levels may be those of another number of environments, or of a terrain with more rows.
    """
    task, terrain = task_of(env), terrain_of(env)
    if not state or not hasattr(task, "common_step_counter"):
        return
    task.common_step_counter = state["steps"]
    if "levels" not in state or getattr(terrain, "terrain_levels", None) is None:
        has_terms = getattr(getattr(task, "curriculum_manager", None), "active_terms", None)
        if (always_reset or has_terms) and hasattr(env, "reset"):  # rsl_rl's interface does not ask for one.
            env.reset()
        return
    levels = resampled(state["levels"], len(terrain.terrain_levels))
    terrain.terrain_levels[:] = levels.clamp(max=len(terrain.terrain_origins) - 1)
    terrain.env_origins[:] = terrain.terrain_origins[terrain.terrain_levels, terrain.terrain_types]
    # The reset would take the way from the old tile to the new one for distance walked, and promote the robot.
    terrain.update_env_origins = lambda *args, **kwargs: None
    try:
        env.reset()
    finally:
        del terrain.update_env_origins
