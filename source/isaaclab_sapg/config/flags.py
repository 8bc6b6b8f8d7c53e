"""Writes a command's flags into the configs. Refuses those that an override contradicts, or that nothing would read."""

from __future__ import annotations

import argparse
import math
import random
from importlib.util import find_spec

from isaaclab_sapg.core.validation import InputError, check_range

from .experiment import Experiment
from .overrides import keys_of, parse_value

_SAME_AS_FLAG = {
    "env.scene.num_envs": ("num_envs",),
    "agent.max_iterations": ("max_iterations", "max_env_steps"),
    "agent.wandb_project": ("log_project_name",),
    "agent.neptune_project": ("log_project_name",),
    **{f"agent.{key}": (key,) for key in ("seed", "keep_last", "experiment_name", "run_name", "logger")},
}


def _check_flags_agree(args: argparse.Namespace) -> None:
    """Refuse an override that a flag, or the run's seed, would replace."""
    for key, _, text in (override.partition("=") for override in args.overrides):
        if key == "env.seed" and parse_value(text) is not None:
            raise InputError("env.seed has no effect, because the environment gets the run's seed. Use --seed.")
        if key == "env.log_dir":
            raise InputError("env.log_dir has no effect, because the environment gets the run's folder. Use --run_dir.")
        for flag in _SAME_AS_FLAG.get(key, ()):
            value = getattr(args, flag, None)
            if value is not None and (flag == "max_env_steps" or value not in (text, parse_value(text))):
                raise InputError(f"{key}={text} contradicts --{flag} {value}. Pass only one of them.")


def apply_simulation_flags(experiment: Experiment, args: argparse.Namespace) -> None:
    """Apply the flags that all commands with a simulator share."""
    env_cfg, train_cfg = experiment.env_cfg, experiment.train_cfg
    _check_flags_agree(args)
    if args.num_envs is not None:
        env_cfg.scene.num_envs = args.num_envs
    seed = train_cfg["seed"] if args.seed is None else args.seed
    seed = random.randint(0, 10_000) if seed == -1 else seed
    check_range("The seed", seed, least=0, most=2**32 - 1)
    env_cfg.seed = train_cfg["seed"] = seed
    for flag in ("video_length", "video_interval", "env_id"):
        if getattr(args, flag, None) is not None and not args.video:
            raise InputError(f"--{flag} has no effect without --video. Add --video.")
    if isinstance(env_id := getattr(args, "env_id", None), int):
        check_range("--env_id", env_id, most=env_cfg.scene.num_envs - 1)
        experiment.filmed_env = env_id
    elif env_id and "episodes" not in args:
        raise InputError(f"--env_id {env_id} is for evaluate, which scores the episodes first. Pass a number here.")


def apply_training_flags(experiment: Experiment, args: argparse.Namespace, world_size: int) -> None:
    """Apply the budget, the names and the logger."""
    cfg = experiment.train_cfg
    if args.max_env_steps is not None:
        steps = world_size * experiment.env_cfg.scene.num_envs * cfg["num_steps_per_env"]
        cfg["max_iterations"] = math.ceil(args.max_env_steps / steps)
    for key in ("max_iterations", "keep_last", "experiment_name", "run_name", "logger", "console"):
        if getattr(args, key) is not None:
            cfg[key] = getattr(args, key)
    if args.log_project_name:
        cfg["wandb_project"] = cfg["neptune_project"] = args.log_project_name
    if cfg["logger"] in ("wandb", "neptune") and find_spec(cfg["logger"]) is None:
        raise InputError(f"The {cfg['logger']} logger is not installed. Run: pip install {cfg['logger']}")
    unused = {
        "log_project_name": (cfg["logger"] == "tensorboard", "without --logger wandb or neptune"),
        "experiment_name": (args.run_dir is not None, "with --run_dir, which names the folder"),
        "run_name": (args.run_dir is not None and cfg["logger"] != "wandb", "with --run_dir, except in W&B"),
    }
    for flag, (is_unused, reason) in unused.items():
        keys = {key for key, flags in _SAME_AS_FLAG.items() if flag in flags}
        if is_unused and (getattr(args, flag) is not None or keys & keys_of(args.overrides)):
            raise InputError(f"--{flag} has no effect {reason}. Leave it out.")
