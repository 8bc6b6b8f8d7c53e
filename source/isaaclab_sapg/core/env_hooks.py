"""What the learner reads from an environment besides rsl_rl's interface. All of it is optional."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

STUDENT = "student"
"""The observation group with only what a real robot measures."""

TEACHER = "teacher"
"""The observation group with the actions that ``algorithm.imitation`` learns from."""


def task_of(env: Any) -> Any:
    """Return the environment under its wrappers."""
    return getattr(env, "unwrapped", env)


def task_name(env: Any) -> str:
    """Return the registered ID, or else the class's name."""
    task = task_of(env)
    return getattr(getattr(task, "spec", None), "id", type(task).__name__)


def terrain_of(env: Any) -> Any:
    """Return Isaac Lab's terrain importer, or None."""
    return getattr(getattr(task_of(env), "scene", None), "terrain", None)


def terrain_types(env: Any) -> Any:
    """Return each environment's column ``[N]`` of Isaac Lab's terrain, or None. A column holds one type of ground."""
    return getattr(terrain_of(env), "terrain_types", None)


def start_bank_of(env: Any) -> Any:
    """Return the task's bank of start states, or None."""
    bank = getattr(task_of(env), "start_bank", None)
    return bank if hasattr(bank, "state_dict") else None


def curriculum_state(env: Any) -> Any:
    task = task_of(env)
    return task.curriculum_state() if hasattr(task, "curriculum_state") else None


def load_curriculum_state(env: Any, state: Any) -> None:
    if state is not None and hasattr(task_of(env), "load_curriculum_state"):
        task_of(env).load_curriculum_state(state)


def resampled(values: torch.Tensor, count: int) -> torch.Tensor:
    """Spread one value per environment evenly over another number of environments."""
    return values[torch.arange(count) * len(values) // count]


def isaac_lab_state(env: Any) -> dict[str, Any]:
    """Return what Isaac Lab's own curriculum terms depend on: the step count and the terrain levels."""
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


def action_clip(env: Any, cfg: Mapping[str, Any]) -> float | None:
    """Return the bound on actions: the wrapper's or the task's own, whichever is tighter."""
    bounds = getattr(env, "clip_actions", cfg.get("clip_actions")), export_metadata(env).get("clip_actions")
    return min((bound for bound in bounds if bound is not None), default=None)


def export_metadata(env: Any) -> dict[str, Any]:
    task = task_of(env)
    return task.export_metadata() if hasattr(task, "export_metadata") else {}


def ask_for_final_obs(env: Any) -> None:
    """Make an Isaac Lab task give each episode's last observation, in ``extras["final_obs"]``."""
    if hasattr(cfg := getattr(task_of(env), "cfg", None), "compute_final_obs"):
        cfg.compute_final_obs = True  # type: ignore[union-attr]


def terminations(env: Any, dones: torch.Tensor, extras: Mapping[str, Any]) -> torch.Tensor:
    """Return where an episode has ended for good, and not only run out of time. Both can hold in one step."""
    timed_out = extras["time_outs"].to(dones).view(-1) if "time_outs" in extras else torch.zeros_like(dones)
    if (terminated := getattr(task_of(env), "reset_terminated", None)) is not None:
        timed_out = timed_out & ~terminated.to(dones)
    return dones & ~timed_out


def reward_terms(env: Any, shaped: bool = True) -> dict[str, torch.Tensor]:
    """Return the last step's reward by term, each ``[N]``, if the task tells. The learner gets them ``shaped``."""
    task = task_of(env)
    if (manager := getattr(task, "reward_manager", None)) is not None:
        return dict(zip(manager.active_terms, (manager._step_reward * task.step_dt).unbind(1), strict=True))
    scales = getattr(getattr(getattr(task, "cfg", None), "shaping", None), "scales", {}) if shaped else {}
    return {name: scales.get(name, 1.0) * term for name, term in getattr(task, "reward_terms", {}).items()}


def endings(env: Any, dones: torch.Tensor, extras: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """Return the reasons for which episodes have ended in the last step, each ``[N]``."""
    task = task_of(env)
    if (manager := getattr(task, "termination_manager", None)) is not None:
        return {name: manager.get_term(name) & dones for name in manager.active_terms}
    terminated = terminations(env, dones, extras)
    return getattr(task, "endings", None) or {"terminated": terminated, "time_out": dones & ~terminated}
