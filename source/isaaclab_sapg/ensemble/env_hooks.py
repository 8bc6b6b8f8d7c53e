"""What an environment can tell the learner, or add to a checkpoint. All of it is optional."""

from __future__ import annotations

from typing import Any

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
    """Return each environment's column ``[N]`` of Isaac Lab's terrain, or None. A column holds one kind of ground."""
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
