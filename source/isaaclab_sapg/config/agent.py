"""Turns a task's rsl_rl config and the user's ``agent.*`` overrides into a resolved training dict."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING, is_dataclass
from typing import Any

from isaaclab_sapg.algorithms.convert import (
    algorithm_name,
    check_have_effect,
    convert,
    learner_of,
    resolve,
)
from isaaclab_sapg.algorithms.legacy_keys import LEGACY_MODEL_KEYS, check_legacy_keys
from isaaclab_sapg.algorithms.model_cfg import ROLES
from isaaclab_sapg.algorithms.registry import DEFAULT_ALGORITHM, algorithm_names, get_algorithm
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.plain import as_plain
from isaaclab_sapg.core.schema import Count, as_type
from isaaclab_sapg.core.trees import merged, nested
from isaaclab_sapg.core.validation import InputError, check_choice, check_range
from isaaclab_sapg.runs.folder import RESUMING

from .overrides import apply_override, as_tree, parse_value

_LOADING = {"resume": False, "load_run": ".*", "load_checkpoint": "model_.*.pt"}
"""Keys of Isaac Lab's that nothing here reads, with their defaults."""


def make_train_cfg(
    agent_cfg: Any,
    algo: str | None,
    settings: dict[str, str],
    for_cpu: bool,
    groups: list[str] | None,
    as_dict: Callable[[Any], dict[str, Any]],
) -> dict[str, Any]:
    """Return the config for ``algo``. Without one, a PPO config becomes the default algorithm's.

    ``settings`` are the overrides' values as text. ``groups`` are the task's observation groups, where they are known.
    """
    registered = getattr(agent_cfg, "algo", None)
    spec = get_algorithm(algo or registered or DEFAULT_ALGORITHM)
    learner = learner_of(spec)
    # The learner checks these keys. The config's class may not have them, or not all their values.
    beginnings = ["algorithm.", "torch_compile_mode", *(f"{section}." for section in learner.extra_sections)]
    beginnings += [f"{role}.{key}" for role in ROLES for key in learner.extra_model_keys]
    beginnings += [
        "actor.distribution_cfg.",
        *(f"{role}." for role in ROLES if isinstance(getattr(agent_cfg, role), dict)),
    ]
    for key in {"num_steps_per_env", "max_iterations"} & {key.removeprefix("agent.") for key in settings}:
        as_type(f"agent.{key}", parse_value(settings[f"agent.{key}"]), Count)
        beginnings.append(key)  # Converting to another algorithm may change these.
    changes = {key: text for key, text in settings.items() if key.removeprefix("agent.").startswith(tuple(beginnings))}
    for key in settings.keys() - changes.keys():
        _check_is_settable(agent_cfg, key, spec.name)
    for key, text in settings.items():
        if key not in changes:
            apply_override(agent_cfg, key, text)
    for name in (*ROLES, "algorithm"):
        if getattr(agent_cfg, name, True) is None:
            raise InputError(f"agent.{name} cannot be none. Set its keys instead.")

    cfg = as_dict(agent_cfg)
    for role, names in (cfg["obs_groups"] or {}).items() if groups else ():
        for name in names:  # First, because a misspelt group would also trip the check of a shared trunk.
            check_choice(f"agent.obs_groups.{role}", name, groups or ())
    _check_old_keys(cfg, settings)
    if spec.name != (source := algorithm_name(cfg)):
        cfg = convert(cfg, spec.name, for_cpu)
        if "agent.experiment_name" not in settings:
            cfg["experiment_name"] = f"{cfg['experiment_name'].removesuffix(f'_{source}')}_{spec.name}"
    if _needs_own_trunk(cfg, settings):
        logger.info("The critic reads other groups than the actor, so it gets a trunk of its own.")
        cfg["algorithm"]["shared_trunk"] = False
    cfg = as_plain(resolve(merged(cfg, as_tree(changes).get("agent", {}))))
    check_have_effect(cfg, [key.removeprefix("agent.") for key in settings], "agent.")
    if cfg["clip_actions"] is not None:
        check_range("agent.clip_actions", cfg["clip_actions"], above=0)
    return cfg


def _check_is_settable(agent_cfg: Any, key: str, algo: str) -> None:
    section = key.split(".")[1]
    if section == "algo":
        raise InputError("agent.algo only records the algorithm's name. Use --algo.")
    if (
        section == "policy"
        and not isinstance(agent_cfg.actor, type(MISSING))
        and is_dataclass(vars(agent_cfg).get("policy"))
    ):
        raise InputError("agent.policy.* has no effect, because this task's config has agent.actor. Set its keys.")
    for name in algorithm_names():
        if name != algo and section not in vars(agent_cfg) and section in nested(get_algorithm(name).cpu_defaults):
            raise InputError(f"{key} has no effect on {algo}. Add --algo {name}.")


def _needs_own_trunk(cfg: dict[str, Any], settings: dict[str, str]) -> bool:
    """Whether an override asks for a privileged critic, and none keeps the config's shared trunk."""
    if "agent.algorithm.shared_trunk" in settings or not any(key.startswith("agent.obs_groups") for key in settings):
        return False
    return cfg["algorithm"].get("shared_trunk") and cfg["obs_groups"].get("actor") != cfg["obs_groups"].get("critic")


def _check_old_keys(cfg: dict[str, Any], settings: dict[str, str]) -> None:
    """Refuse the keys that Isaac Lab's config classes have, but that nothing would read."""
    for key, default in _LOADING.items():
        if cfg.get(key, default) != default:
            raise InputError(f"agent.{key} has no effect. {RESUMING}")
    given = as_tree(settings).get("agent", {})
    if given.get("class_name", "OnPolicyRunner") != "OnPolicyRunner":
        raise InputError("agent.class_name has no effect: train has its own runner. See docs/extending.md.")
    if given.get("empirical_normalization") is False and cfg["actor"].get("obs_normalization"):
        raise InputError("agent.empirical_normalization has no effect. Set agent.actor.obs_normalization.")
    # Isaac Lab has dropped these keys by now. In a config that still uses them, they have become the present ones.
    typed = {role: {key: x for key, x in given.get(role, {}).items() if key in LEGACY_MODEL_KEYS} for role in ROLES}
    check_legacy_keys(merged(cfg, typed), is_typed=True)
