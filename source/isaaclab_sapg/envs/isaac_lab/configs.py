"""Turns an Isaac Lab task, an algorithm and overrides into checked configs, before any simulator starts."""

from __future__ import annotations

import contextlib
import copy
import importlib.metadata
import io
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
from isaaclab.envs import ManagerBasedRLEnvCfg
from isaaclab.utils import to_dict
from isaaclab_rl.rsl_rl import handle_deprecated_rsl_rl_cfg
from isaaclab_tasks.utils import load_cfg_from_registry, resolve_task_config
from isaaclab_tasks.utils.hydra import collect_presets

from isaaclab_sapg.algorithms.convert import learner_of
from isaaclab_sapg.algorithms.registry import DEFAULT_ALGORITHM, ON_POLICY, AlgorithmSpec, agent_key, get_algorithm
from isaaclab_sapg.assets.object_files import find_object_files
from isaaclab_sapg.config.agent import make_train_cfg
from isaaclab_sapg.config.experiment import (
    DEFAULT_AGENT,
    NATIVE_PRESET,
    SELECTORS,
    SIZES,
    Experiment,
    selected_names,
    unknown_setting,
)
from isaaclab_sapg.config.overrides import apply_override, parse_value
from isaaclab_sapg.core.devices import check_device, resolve_device
from isaaclab_sapg.core.env_hooks import STUDENT
from isaaclab_sapg.core.schema import as_type
from isaaclab_sapg.core.validation import InputError, check_choice
from isaaclab_sapg.physics.presets import physics_presets

from .backends import WARP_PRESET, use_native_mujoco, with_stock_names
from .experiment import IsaacLabExperiment, as_input_error, check_env, is_built_in


def load_isaac_lab(
    task: str,
    algo: str | None,
    agent: str | None,
    overrides: list[str],
    device: str | None,
    play: bool = False,
) -> Experiment:
    """Do the work of ``load_experiment`` for a task of Isaac Lab."""
    spec = get_algorithm(algo or DEFAULT_ALGORITHM, "--algo")
    wants_native = NATIVE_PRESET in selected_names(overrides)
    device = resolve_device(device or ("cpu" if wants_native else None))
    agent, overrides = _agent_key(task, spec, agent), list(map(_with_absolute_paths, overrides))
    with contextlib.redirect_stdout(io.StringIO()):
        registered = load_cfg_from_registry(task, "env_cfg_entry_point")
        groups = _preset_groups(registered, load_cfg_from_registry(task, agent))
        # An off-policy learner has sizes of its own, also on a task that has none.
        sizes_of_learner = spec.name not in ON_POLICY and bool(spec.cpu_defaults) and not _offers_sizes(groups)
        if sizes_of_learner:
            groups["agent.algorithm"] = dict.fromkeys(("cpu", "paper"))
        if has_no_physics := _needs_physics(registered):
            groups["env.sim.physics"] = dict.fromkeys((WARP_PRESET, NATIVE_PRESET))
        selections, settings = _sort_overrides(with_stock_names(overrides, groups), groups)
        names = selected_names(overrides)
        notice = None
        if _offers_sizes(groups) and not names & SIZES:
            size = "presets=cpu" if device == "cpu" else "presets=paper"
            selections, overrides = [size, *selections], [size, *overrides]
            if device == "cpu":
                notice = "Running without a GPU, so presets=cpu applies: smaller sizes, and the task's aids."
        if sizes_of_learner:
            selections = list(_without(selections, SIZES))
        if has_no_physics:
            selections = list(_without(selections, {WARP_PRESET, NATIVE_PRESET}))
        with as_input_error():
            env_cfg, agent_cfg = resolve_task_config(task, agent, play_mode=play, overrides=selections)
    # Some tasks register an instance, which the next experiment of a sweep must find unchanged.
    env_cfg, agent_cfg = copy.deepcopy((env_cfg, agent_cfg))

    env_cfg.sim.device = device
    if has_no_physics:
        env_cfg.sim.physics = physics_presets(None, None, None).newton_mjwarp
    chose_physics = any(names & choices.keys() for path, choices in groups.items() if "physics" in path)
    if wants_native or (device == "cpu" and not chose_physics):
        use_native_mujoco(env_cfg, asked=wants_native)
    for key, text in settings.items():
        if key.startswith("env."):
            apply_override(env_cfg, key, text)
    if getattr(env_cfg, "object_files", None) and "env.object_families" in settings:
        raise InputError("env.object_families has no effect with env.object_files. Leave it out.")
    agent_settings = {key: text for key, text in settings.items() if key.startswith("agent.")}
    if hasattr(env_cfg, "student_observations") and learner_of(spec).is_student:
        agent_settings.setdefault("agent.obs_groups.actor", f"[{STUDENT}]")
    check_env(env_cfg)
    agent_cfg.device, for_cpu = device, bool(selected_names(overrides) & SIZES - {"paper"})
    train_cfg = make_train_cfg(agent_cfg, algo, agent_settings, for_cpu, _obs_groups(task, env_cfg), agent_dict)
    check_device(train_cfg["device"])
    return IsaacLabExperiment(task, agent, overrides, env_cfg, train_cfg, notice)


def agent_dict(agent_cfg: Any) -> dict[str, Any]:
    """Return one of Isaac Lab's agent configs as the installed rsl_rl wants it."""
    return to_dict(handle_deprecated_rsl_rl_cfg(agent_cfg, importlib.metadata.version("rsl-rl-lib")))


def _needs_physics(env_cfg: Any) -> bool:
    """Whether the task leaves the physics to Isaac Lab, whose default needs Isaac Sim, and that is missing."""
    sim = getattr(env_cfg, "sim", None)
    return getattr(sim, "physics", True) is None and find_spec("isaacsim") is None


def _with_absolute_paths(override: str) -> str:
    """A run must find the same objects from any folder, and after more files have been put beside them."""
    key, _, text = override.partition("=")
    if key != "env.object_files" or (value := parse_value(text)) is None:
        return override
    return f"{key}={find_object_files(as_type(key, [value] if isinstance(value, str) else value, list[str]))}"


def _without(selections: list[str], left_out: set[str]) -> Iterator[str]:
    for selection in selections:
        key, _, text = selection.partition("=")
        if names := [name for name in text.split(",") if name.strip() not in left_out]:
            yield f"{key}={','.join(names)}"


def has_sizes(task: str, algo: str) -> bool:
    """Whether the task offers ``presets=cpu`` and ``presets=paper``."""
    keys = "env_cfg_entry_point", _agent_key(task, get_algorithm(algo), None)
    with contextlib.redirect_stdout(io.StringIO()):
        return _offers_sizes(_preset_groups(*(load_cfg_from_registry(task, key) for key in keys)))


def _offers_sizes(groups: dict[str, dict[str, Any]]) -> bool:
    return all(any(size in choices for choices in groups.values()) for size in ("cpu", "paper"))


def _agent_key(task: str, spec: AlgorithmSpec, agent: str | None) -> str:
    """Prefer the task's own settings for the algorithm to converting its PPO config."""
    keys = [key for key in gym.spec(task).kwargs if key.startswith("rsl_rl")]
    if not keys:
        raise InputError(f"Task '{task}' has no rsl_rl config. Register one as {DEFAULT_AGENT}.")
    tuned = [agent_key(spec.name), *([agent_key(spec.paper)] if spec.name not in ON_POLICY else [])]
    agent = agent or next((key for key in tuned if key in keys), DEFAULT_AGENT)
    check_choice("--agent", agent, keys)
    return agent


def _preset_groups(env_cfg: Any, agent_cfg: Any) -> dict[str, dict[str, Any]]:
    """Return the alternatives of every setting that has presets, by its key."""
    return {
        f"{root}.{path}".rstrip("."): choices
        for root, cfg in (("env", env_cfg), ("agent", agent_cfg))
        for path, choices in collect_presets(cfg).items()
    }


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
            raise unknown_setting(key)
    return selections, settings


def _obs_groups(task: str, env_cfg: Any) -> list[str] | None:
    """Only the environment knows its groups for certain, but its config tells in the two usual cases."""
    if is_built_in(task):
        return ["policy", STUDENT] if hasattr(env_cfg, "student_observations") else ["policy"]
    if isinstance(env_cfg, ManagerBasedRLEnvCfg):
        return [name for name, group in to_dict(env_cfg.observations).items() if group is not None]
    return None
