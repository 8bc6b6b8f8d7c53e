"""Finds who provides a task: Isaac Lab, Gymnasium, or this package's toy tasks. Only that one is imported."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from pkgutil import resolve_name

from isaaclab_sapg.config.experiment import Experiment
from isaaclab_sapg.core.validation import InputError, suggest

from .toy.experiment import TOY_TASKS, load_toy


def load_experiment(
    task: str, algo: str | None, agent: str | None, overrides: list[str], device: str | None, play: bool = False
) -> Experiment:
    """Resolve the configs. Raises :class:`InputError` for anything unknown, mistyped or out of range.

    Without an ``algo``, an ensemble's config stays the algorithm that it is, and a PPO config becomes the default one.
    """
    task = task.split(":")[-1]
    if task in TOY_TASKS:
        return load_toy(task, algo, agent, overrides, device)
    if _is_isaac_labs(task):
        from .isaac_lab.configs import load_isaac_lab

        return load_isaac_lab(task, algo, agent, overrides, device, play)
    from .gymnasium.experiment import load_gymnasium

    return load_gymnasium(task, algo, agent, overrides, device)


def register_tasks(callback: str | None) -> None:
    """Call the function ``module.name`` that registers the user's tasks, or only import a ``module:``."""
    if not callback:
        return
    is_module = callback.endswith(":")
    if not is_module and find_spec("isaaclab"):  # The function may build on a task that is registered already.
        _register_isaac_labs()
    try:
        found = resolve_name(callback)
    except (ImportError, AttributeError, ValueError) as error:
        source = "The task's module" if is_module else "--external_callback"
        raise InputError(f"{source} {callback.rstrip(':')} cannot be imported: {error}") from None
    if not is_module:
        found()


def paper_preset(task: str, algo: str) -> list[str]:
    """Return the override for the papers' sizes, if the task has them."""
    task = task.split(":")[-1]
    if task in TOY_TASKS or not _is_isaac_labs(task):
        return []
    from .isaac_lab.configs import has_sizes

    return ["presets=paper"] if has_sizes(task, algo) else []


def _is_isaac_labs(task: str) -> bool:
    import gymnasium as gym

    if task not in gym.registry and (task.startswith("Isaac") or find_spec("isaaclab")):
        _register_isaac_labs()
    if task not in gym.registry:
        raise InputError(f"There is no task '{task}'. {suggest(task, [*gym.registry, *TOY_TASKS])}")
    return "env_cfg_entry_point" in gym.spec(task).kwargs


def _register_isaac_labs() -> None:
    """Load Isaac Lab's tasks, those of installed extensions, and ours even where this package is not installed."""
    from isaaclab.cli import load_external_tasks

    import_module("isaaclab_tasks")
    import_module("isaaclab_sapg.tasks")
    load_external_tasks()
