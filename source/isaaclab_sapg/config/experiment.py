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
from isaaclab_sapg.algorithms.convert import learner_class
from isaaclab_sapg.algorithms.learner import Learner
from isaaclab_sapg.algorithms.registry import BUILT_IN, DEFAULT_ALGORITHM, AlgorithmSpec, agent_key, get_algorithm
from isaaclab_sapg.core.devices import check_device, resolve_device
from isaaclab_sapg.core.validation import InputError, check_choice, check_range, suggest
from isaaclab_sapg.runs.stored import as_stored

from .agent import make_train_cfg
from .backends import NATIVE_PRESET, check_native_mujoco, use_native_mujoco, with_stock_names
from .overrides import apply_override, keys_of

DEFAULT_AGENT = "rsl_rl_cfg_entry_point"
SELECTORS = ("presets", "physics", "renderer")
SIZES = {"cpu", "cpu_unaided", "paper"}


@dataclass
class Experiment:
    """Everything that defines a run."""

    task: str
    agent: str
    """The registry key of the agent config that ``train_cfg`` is made from."""
    overrides: list[str]
    """As given, plus the size preset if one was chosen for the user."""
    env_cfg: Any
    train_cfg: dict[str, Any]
    notice: str | None
    """A line for the user about a choice made for them."""

    @property
    def algo(self) -> str:
        return self.train_cfg["algo"]

    @property
    def learner(self) -> type[Learner]:
        return learner_class(self.train_cfg)

    def configs(self) -> dict[str, Any]:
        """Return the ``agent`` and ``env`` configs as a run folder would hold them."""
        return as_stored({"agent": self.train_cfg, "env": to_dict(self.env_cfg)})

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
) -> Experiment:
    """Resolve the configs. Raises :class:`InputError` for anything unknown, mistyped or out of range.

    Without an ``algo``, an ensemble's config stays the algorithm that it is, and a PPO config becomes the default one.
    """
    spec = get_algorithm(algo or DEFAULT_ALGORITHM, "--algo")
    wants_native = NATIVE_PRESET in selected_names(overrides)
    device = resolve_device(device or ("cpu" if wants_native else None))
    task = task.split(":")[-1]
    agent = _agent_key(task, spec, agent)
    with contextlib.redirect_stdout(io.StringIO()):
        groups = _preset_groups(task, agent)
        selections, settings = _sort_overrides(with_stock_names(overrides, groups), groups)
        names = selected_names(overrides)
        notice = None
        if _offers_sizes(groups) and not names & SIZES:
            size = "presets=cpu" if device == "cpu" else "presets=paper"
            selections, overrides = [size, *selections], [size, *overrides]
            if device == "cpu":
                notice = "Running without a GPU, so presets=cpu applies: smaller sizes, and the task's aids."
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
    check_env(env_cfg)
    agent_cfg.device, for_cpu = device, bool(selected_names(overrides) & SIZES - {"paper"})
    train_cfg = make_train_cfg(agent_cfg, algo, agent_settings, for_cpu, _obs_groups(task, env_cfg))
    check_device(train_cfg["device"])
    return Experiment(task, agent, overrides, env_cfg, train_cfg, notice)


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
        return _offers_sizes(_preset_groups(task, _agent_key(task, get_algorithm(algo), None)))


def _offers_sizes(groups: dict[str, dict[str, Any]]) -> bool:
    return all(any(size in choices for choices in groups.values()) for size in ("cpu", "paper"))


def _agent_key(task: str, spec: AlgorithmSpec, agent: str | None) -> str:
    """Prefer the task's own settings for the algorithm to converting its PPO config."""
    if task not in gym.registry:
        tasks = [name for name, entry in gym.registry.items() if "env_cfg_entry_point" in entry.kwargs]
        raise InputError(f"There is no task '{task}'. {suggest(task, tasks)}")
    keys = [key for key in gym.spec(task).kwargs if key.startswith("rsl_rl")]
    if not keys:
        raise InputError(f"Task '{task}' has no rsl_rl config. Register one as {DEFAULT_AGENT}.")
    tuned = [agent_key(spec.name), *([agent_key(spec.paper)] if spec.name not in BUILT_IN else [])]
    agent = agent or next((key for key in tuned if key in keys), DEFAULT_AGENT)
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


def selected_names(overrides: list[str]) -> set[str]:
    """Return the names of the presets that the overrides select."""
    pairs = (override.partition("=")[::2] for override in overrides)
    return {name.strip() for key, text in pairs if key in (*SELECTORS, "env.sim.physics") for name in text.split(",")}


def _sort_overrides(overrides: list[str], groups: dict[str, dict[str, Any]]) -> tuple[list[str], dict[str, str]]:
    """Return the overrides that select presets, and those that set values."""
    selections, settings = [], {}
    for override in overrides:
        key, _, text = override.partition("=")
        if key in SELECTORS:
            choices = {name for path, group in groups.items() for name in group if key == "presets" or key in path}
            for name in text.split(","):
                check_choice(key, name.strip(), sorted(choices - {"default"}) or ["default"])
            selections.append(override)
        elif text in groups.get(key, ()):
            selections.append(override)
        elif key.startswith(("env.", "agent.")):
            settings[key] = text
        else:
            starts = [*SELECTORS, f"env.{key.partition('.')[2] or key}", f"agent.{key.partition('.')[2] or key}"]
            raise InputError(f"There is no setting {key}. {suggest(key, starts)}")
    return selections, settings


def check_env(env_cfg: Any) -> None:
    check_device(env_cfg.sim.device)
    check_range("env.scene.num_envs", env_cfg.scene.num_envs, least=1)
    check_range("env.decimation", env_cfg.decimation, least=1)
    check_range("env.sim.dt", env_cfg.sim.dt, above=0)
    check_range("env.episode_length_s", env_cfg.episode_length_s, above=0)
    with _as_input_error():
        validate(env_cfg)
    check_native_mujoco(env_cfg)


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
