"""Turns a task, an algorithm and overrides into checked configs, before any simulator starts."""

from __future__ import annotations

import contextlib
import copy
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym
from isaaclab.cli import load_external_tasks
from isaaclab.envs import ManagerBasedRLEnvCfg
from isaaclab.utils import to_dict, validate
from isaaclab_tasks.utils import load_cfg_from_registry, resolve_task_config
from isaaclab_tasks.utils.hydra import collect_presets

import isaaclab_sapg.tasks  # noqa: F401  Registers the tasks even where the package is not installed.
from isaaclab_sapg.baselines.names import ALGO_CHOICES
from isaaclab_sapg.devices import check_device, resolve_device
from isaaclab_sapg.ensemble.config.recipes import DEFAULT_ALGORITHM
from isaaclab_sapg.validation import InputError, check_choice, check_range, suggest

from .agent import make_train_cfg
from .backends import NATIVE_PRESET, check_native_mujoco, use_native_mujoco, with_stock_names
from .overrides import apply_override, keys_of

DEFAULT_AGENT = "rsl_rl_cfg_entry_point"
_SELECTORS = ("presets", "physics", "renderer")
_SIZES = {"cpu", "paper"}
UNAIDED = "cpu_unaided"


@dataclass
class Experiment:
    """Everything that defines a run."""

    task: str
    algo: str
    agent: str
    """The registry key of the agent config that ``train_cfg`` is made from."""
    overrides: list[str]
    """As given, plus the size preset if one was chosen for the user."""
    env_cfg: Any
    train_cfg: dict[str, Any]
    notice: str | None
    """A line for the user about a choice made for them."""
    has_aids: bool = False
    """Whether ``presets=cpu`` applies, with whatever it changes in the task to help the learner."""

    @property
    def is_built_in(self) -> bool:
        return _is_built_in(self.task)

    @property
    def overridden(self) -> set[str]:
        return keys_of(self.overrides)


def load_experiment(
    task: str,
    algo: str | None,
    agent: str | None,
    overrides: list[str],
    device: str | None,
    play: bool = False,
    has_aids: bool = True,
) -> Experiment:
    """Resolve the configs. Raises :class:`InputError` for anything unknown, mistyped or out of range.

    Without an ``algo``, an ensemble's config stays the algorithm that it is, and a PPO config becomes the default one.
    ``has_aids`` is false for a run that was trained without them. ``presets=cpu`` then changes only the sizes.
    """
    check_choice("--algo", algo or DEFAULT_ALGORITHM, ALGO_CHOICES)
    wants_native = NATIVE_PRESET in _selected_names(overrides)
    device = resolve_device(device or ("cpu" if wants_native else None))
    task = task.split(":")[-1]
    agent = _agent_key(task, algo or DEFAULT_ALGORITHM, agent)
    with contextlib.redirect_stdout(io.StringIO()):
        groups = _preset_groups(task, agent)
        selections, settings = _sort_overrides(with_stock_names(overrides, groups), groups)
        names = _selected_names(overrides)
        notice = None
        if _offers_sizes(groups) and not names & {*_SIZES, UNAIDED}:
            size = "presets=cpu" if device == "cpu" else "presets=paper"
            selections, overrides = [size, *selections], [size, *overrides]
            if device == "cpu":
                notice = "Running without a GPU, so presets=cpu applies: smaller sizes, and the task's aids."
        if not has_aids and any(UNAIDED in choices for choices in groups.values()):
            selections = [_without_aids(selection) for selection in selections]
        with _as_input_error():
            env_cfg, agent_cfg = resolve_task_config(task, agent, play_mode=play, overrides=selections)
    # Some tasks register an instance, which the next experiment of a sweep must find unchanged.
    env_cfg, agent_cfg = copy.deepcopy((env_cfg, agent_cfg))

    env_cfg.sim.device = device
    chose_physics = any(names & choices.keys() for path, choices in groups.items() if "physics" in path)
    if wants_native or (device == "cpu" and not chose_physics):
        use_native_mujoco(env_cfg, asked=wants_native)
    for key, text in settings.items():
        if key.startswith("env."):
            apply_override(env_cfg, key, text)
    agent_settings = {key: text for key, text in settings.items() if key.startswith("agent.")}
    _check_env(env_cfg)
    check_native_mujoco(env_cfg)
    is_tuned = agent == f"rsl_rl_{algo or DEFAULT_ALGORITHM}_cfg_entry_point"
    algo, train_cfg = make_train_cfg(agent_cfg, algo, is_tuned, agent_settings, device, _obs_groups(task, env_cfg))
    return Experiment(
        task, algo, agent, overrides, env_cfg, train_cfg, notice, has_aids and "cpu" in _selected_names(overrides)
    )


def register_tasks(callback: str | None) -> None:
    """Load the tasks of installed extensions, and those that the function ``module.name`` registers."""
    load_external_tasks()
    if callback:
        try:
            function = resolve_name(callback)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"--external_callback {callback} cannot be imported: {error}") from None
        function()


def has_sizes(task: str, algo: str) -> bool:
    """Whether the task offers ``presets=cpu`` and ``presets=paper``."""
    task = task.split(":")[-1]
    with contextlib.redirect_stdout(io.StringIO()):
        return _offers_sizes(_preset_groups(task, _agent_key(task, algo, None)))


def _offers_sizes(groups: dict[str, dict[str, Any]]) -> bool:
    return all(any(size in choices for choices in groups.values()) for size in _SIZES)


def _agent_key(task: str, algo: str, agent: str | None) -> str:
    """Prefer the task's own settings for the algorithm to converting its PPO config."""
    if task not in gym.registry:
        tasks = [name for name, spec in gym.registry.items() if "env_cfg_entry_point" in spec.kwargs]
        raise InputError(f"There is no task '{task}'. {suggest(task, tasks)}")
    keys = [key for key in gym.spec(task).kwargs if key.startswith("rsl_rl")]
    if not keys:
        raise InputError(f"Task '{task}' has no rsl_rl config. Register one as {DEFAULT_AGENT}.")
    own = f"rsl_rl_{algo}_cfg_entry_point"
    agent = agent or (own if own in keys else DEFAULT_AGENT)
    check_choice("--agent", agent, keys)
    return agent


def _preset_groups(task: str, agent: str) -> dict[str, dict[str, Any]]:
    """Return the alternatives of every setting that has presets, by its key."""
    cfgs = {"env": load_cfg_from_registry(task, "env_cfg_entry_point"), "agent": load_cfg_from_registry(task, agent)}
    return {
        f"{root}.{path}".rstrip("."): choices
        for root, cfg in cfgs.items()
        for path, choices in collect_presets(cfg).items()
    }


def _selected_names(overrides: list[str]) -> set[str]:
    """Return the names of the presets that the overrides select."""
    pairs = (override.partition("=")[::2] for override in overrides)
    return {name.strip() for key, text in pairs if key in (*_SELECTORS, "env.sim.physics") for name in text.split(",")}


def _without_aids(selection: str) -> str:
    key, _, text = selection.partition("=")
    return f"{key}={','.join(UNAIDED if name.strip() == 'cpu' else name for name in text.split(','))}"


def _sort_overrides(overrides: list[str], groups: dict[str, dict[str, Any]]) -> tuple[list[str], dict[str, str]]:
    """Return the overrides that select presets, and those that set values."""
    selections, settings = [], {}
    for override in overrides:
        key, _, text = override.partition("=")
        if key in _SELECTORS:
            choices = {name for path, group in groups.items() for name in group if key == "presets" or key in path}
            for name in text.split(","):
                check_choice(key, name.strip(), sorted(choices - {"default"}) or ["default"])
            selections.append(override)
        elif text in groups.get(key, ()):
            selections.append(override)
        elif key.startswith(("env.", "agent.")):
            settings[key] = text
        else:
            starts = [*_SELECTORS, f"env.{key.partition('.')[2] or key}", f"agent.{key.partition('.')[2] or key}"]
            raise InputError(f"There is no setting {key}. {suggest(key, starts)}")
    return selections, settings


def _check_env(env_cfg: Any) -> None:
    check_device(env_cfg.sim.device)
    check_range("env.scene.num_envs", env_cfg.scene.num_envs, least=1)
    check_range("env.decimation", env_cfg.decimation, least=1)
    check_range("env.sim.dt", env_cfg.sim.dt, above=0)
    check_range("env.episode_length_s", env_cfg.episode_length_s, above=0)
    with _as_input_error():
        validate(env_cfg)


def _is_built_in(task: str) -> bool:
    """Whether the environment is one of this package's classes. A subclass may observe anything."""
    return str(gym.spec(task).entry_point).startswith("isaaclab_sapg.")


def _obs_groups(task: str, env_cfg: Any) -> list[str] | None:
    """Only the environment knows its groups for certain, but its config tells in the two usual cases."""
    if _is_built_in(task):
        return ["policy"]
    if isinstance(env_cfg, ManagerBasedRLEnvCfg):
        return [name for name, group in to_dict(env_cfg.observations).items() if group is not None]
    return None


@contextlib.contextmanager
def _as_input_error() -> Iterator[None]:
    """Isaac Lab reports a bad config with these two exceptions."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise InputError(str(error).strip()) from error
