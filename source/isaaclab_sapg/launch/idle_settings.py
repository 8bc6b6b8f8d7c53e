"""Refuses the settings that Isaac Lab's config classes have, but that nothing would read."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any

from isaaclab_sapg.ensemble.config.convert import is_ensemble
from isaaclab_sapg.ensemble.config.legacy import LEGACY_MODEL_KEYS, check_legacy_keys
from isaaclab_sapg.runs.folder import RESUMING
from isaaclab_sapg.validation import InputError

from .overrides import parse_value

_LOADING = {"resume": False, "load_run": ".*", "load_checkpoint": "model_.*.pt"}
"""With Isaac Lab's defaults."""

_SAME_AS_FLAG = {
    "env.scene.num_envs": ("num_envs",),
    "agent.max_iterations": ("max_iterations", "max_env_steps"),
    "agent.wandb_project": ("log_project_name",),
    "agent.neptune_project": ("log_project_name",),
    **{f"agent.{key}": (key,) for key in ("seed", "keep_last", "experiment_name", "run_name", "logger")},
}


def check_flags_agree(args: argparse.Namespace) -> None:
    """Refuse an override that a flag, or the run's seed, would replace."""
    for key, _, text in (override.partition("=") for override in args.overrides):
        if key == "env.seed" and parse_value(text) is not None:
            raise InputError("env.seed has no effect, because the environment gets the run's seed. Use --seed.")
        for flag in _SAME_AS_FLAG.get(key, ()):
            value = getattr(args, flag, None)
            if value is not None and (flag == "max_env_steps" or value not in (text, parse_value(text))):
                raise InputError(f"{key}={text} contradicts --{flag} {value}. Pass only one of them.")


def check_all_is_read(cfg: dict[str, Any], args: argparse.Namespace) -> None:
    """Refuse the keys of an agent config that ``train`` would ignore, and warn of names that nothing would show."""
    for key, default in _LOADING.items():
        if cfg.get(key, default) != default:
            raise InputError(f"agent.{key} has no effect. {RESUMING}")
    given = {key: parse_value(text) for key, _, text in (override.partition("=") for override in args.overrides)}
    # Isaac Lab has dropped these keys by now. In a config that still uses them, they have become the present ones.
    legacy = {
        role: {key: given[name] for key in LEGACY_MODEL_KEYS if (name := f"agent.{role}.{key}") in given}
        for role in ("actor", "critic")
    }
    check_legacy_keys(cfg | {role: cfg[role] | keys for role, keys in legacy.items()}, "agent.")
    if given.get("agent.empirical_normalization") is False and cfg["actor"].get("obs_normalization"):
        raise InputError("agent.empirical_normalization has no effect. Set agent.actor.obs_normalization.")
    if "env.log_dir" in given:
        raise InputError("env.log_dir has no effect, because the environment gets the run's folder. Use --run_dir.")
    if given.get("agent.class_name", "OnPolicyRunner") != "OnPolicyRunner":
        raise InputError("agent.class_name has no effect: train has its own runner. See docs/extending.md.")
    if "agent.check_for_nan" in given and is_ensemble(cfg):
        print("[WARNING] agent.check_for_nan has no effect: an ensemble always checks, once an iteration.", flush=True)
    _warn_of_unused_names(cfg, args, given)


def _warn_of_unused_names(cfg: dict[str, Any], args: argparse.Namespace, given: Mapping[str, Any]) -> None:
    """Version 0.1 took these, and such commands must keep running."""
    is_online = cfg["logger"] != "tensorboard"
    unused = {
        "log_project_name": (not is_online, "without --logger wandb or neptune"),
        "experiment_name": (args.run_dir is not None, "with --run_dir, which names the folder"),
        "run_name": (args.run_dir is not None and cfg["logger"] != "wandb", "with --run_dir, except in W&B"),
    }
    for flag, (is_unused, reason) in unused.items():
        keys = [key for key, flags in _SAME_AS_FLAG.items() if flag in flags]
        if is_unused and (getattr(args, flag) is not None or given.keys() & keys):
            print(f"[WARNING] --{flag} has no effect {reason}.", flush=True)
