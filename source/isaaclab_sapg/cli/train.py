"""``sapg train``."""

from __future__ import annotations

import argparse
import math
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from isaaclab_sapg.ensemble.recipes import ALGORITHMS, DEFAULT_ALGORITHM
from isaaclab_sapg.validation import InputError, check_choice

from .arguments import Parser, add_simulation_flags, count
from .runs import algorithm_of, create_run_folder, find_checkpoint


def parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser("train", "Train an ensemble on any Isaac Lab task that has an rsl_rl config.")
    add_simulation_flags(parser)
    parser.add_argument("--video_interval", type=count, help="Control steps from one clip's start to the next (10000).")
    parser.add_argument("--algo", help=f"{', '.join(ALGORITHMS)} ({DEFAULT_ALGORITHM}).")
    parser.add_argument("--agent", help="The task's rsl_rl config to start from, by its registry key.")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--max_iterations", type=count, help="The budget in iterations.")
    budget.add_argument("--max_env_steps", type=count, help="The budget in steps of all environments, such as 2e10.")
    parser.add_argument("--checkpoint", help="Start a new run from this file or run folder.")
    parser.add_argument("--run_dir", type=Path, help="Put the run in exactly this folder.")
    parser.add_argument("--experiment_name", help="The run's parent folder under logs/rsl_rl.")
    parser.add_argument("--run_name", help="A suffix for the run folder's name.")
    parser.add_argument("--logger", choices=("tensorboard", "wandb", "neptune"), help="Where curves go.")
    parser.add_argument("--log_project_name", help="The W&B or Neptune project.")
    args = parser.parse(argv)
    if args.task is None:
        raise InputError("Name a task, such as --task Isaac-SAPG-Reorient.")
    implied = algorithm_of(args.agent)
    args.algo = args.algo or implied
    check_choice("--algo", args.algo, ALGORITHMS)
    if args.agent == f"rsl_rl_{implied}_cfg_entry_point" and args.algo != implied:
        raise InputError(f"--algo {args.algo} contradicts --agent {args.agent}. Pass only one of them.")
    return args


def run(argv: list[str]) -> None:
    args = parse(argv)
    checkpoint = None if args.checkpoint is None else find_checkpoint(args.checkpoint, args.task)

    # These imports take seconds, which --help and a mistyped flag should not wait for.
    from isaaclab_rl.entrypoints.common import dump_train_configs, write_run_manifest

    from isaaclab_sapg.ensemble.checkpoint import check_same_network, read_checkpoint
    from isaaclab_sapg.ensemble.convert import parse_train_cfg
    from isaaclab_sapg.ensemble.runner import EnsembleRunner
    from isaaclab_sapg.ensemble.settings import check_trainable

    from .experiment import load_experiment, register_tasks
    from .simulation import apply_simulation_flags, check_task_fits, recorder_cfg, simulate

    register_tasks(args.external_callback)
    experiment = load_experiment(args.task, args.algo, args.agent, args.overrides, args.device)
    apply_simulation_flags(experiment, args)
    env_cfg, cfg = experiment.env_cfg, experiment.train_cfg
    _apply_training_flags(cfg, args, env_cfg.scene.num_envs)
    learner = parse_train_cfg(cfg)
    check_trainable(learner.algorithm, env_cfg.scene.num_envs, cfg["num_steps_per_env"], learner.is_recurrent)
    if checkpoint is not None:
        saved = read_checkpoint(checkpoint)
        check_same_network(saved, learner)
        check_task_fits(saved, experiment)
    video = None
    if args.video:
        video = recorder_cfg(env_cfg, video_length=args.video_length, video_interval=args.video_interval)

    folder = create_run_folder(args.run_dir, cfg["experiment_name"], cfg["run_name"])
    origin = {"agent": experiment.agent, "algo": experiment.algo, "overrides": experiment.overrides}
    origin["external_callback"] = args.external_callback
    write_run_manifest(str(folder), library="rsl_rl", task=experiment.task, metadata=origin)
    env_cfg.log_dir = str(folder)
    dump_train_configs(str(folder), env_cfg, cfg)
    if video is not None:
        video.output_dir = str(folder / "videos" / "train")

    with simulate(experiment, args, video) as env:
        runner = EnsembleRunner(env, cfg, str(folder), cfg["device"])
        runner.logger.git_status_repos = [__file__]
        if checkpoint is not None:
            runner.load(str(checkpoint))
        print(f"[INFO] Training {experiment.algo} on {experiment.task}. The run is in {folder}", flush=True)
        runner.learn(cfg["max_iterations"], cfg["init_at_random_ep_len"])
        print(f"[INFO] Finished. The run is in {folder}")


def _apply_training_flags(cfg: dict[str, Any], args: argparse.Namespace, num_envs: int) -> None:
    if args.max_env_steps is not None:
        cfg["max_iterations"] = math.ceil(args.max_env_steps / (num_envs * cfg["num_steps_per_env"]))
    for key in ("max_iterations", "experiment_name", "run_name", "logger"):
        if getattr(args, key) is not None:
            cfg[key] = getattr(args, key)
    if args.log_project_name:
        cfg["wandb_project"] = cfg["neptune_project"] = args.log_project_name
    if cfg["logger"] in ("wandb", "neptune") and find_spec(cfg["logger"]) is None:
        raise InputError(f"The {cfg['logger']} logger is not installed. Run: pip install {cfg['logger']}")
