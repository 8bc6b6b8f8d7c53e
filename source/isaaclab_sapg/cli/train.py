"""``sapg train``."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

from isaaclab_sapg.algorithms.registry import DEFAULT_ALGORITHM, DISTILLATION, agent_key, algorithm_names, get_algorithm
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.folder import RESUMING, checkpoints
from isaaclab_sapg.runs.locating import find_checkpoint
from isaaclab_sapg.training import signals

from .arguments import Parser, add_simulation_flags, count


def make_parser() -> Parser:
    parser = Parser(
        "train", "Train a policy on an Isaac Lab task with an rsl_rl config, a Gymnasium environment or a toy task."
    )
    add_simulation_flags(parser)
    parser.add_argument("--video_interval", type=count, help="Control steps from one clip's start to the next (10000).")
    algo: Any = parser.add_argument("--algo", help=f"{', '.join(algorithm_names())}. By default {DEFAULT_ALGORITHM}.")
    algo.completer = lambda **_: algorithm_names()
    parser.add_argument("--agent", help="The task's rsl_rl config to start from, by its registry key.")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--max_iterations", type=count, help="The run's whole budget in iterations.")
    budget.add_argument("--max_env_steps", type=count, help="The budget in steps of all environments, such as 2e10.")
    parser.add_argument("--checkpoint", help="Start a new run from this file or run folder, or pretrained.")
    parser.add_argument("--teacher", help="Distil this file, run folder or pretrained into a student, on its task.")
    parser.add_argument("--run_dir", type=Path, help="Put the run in exactly this folder, or resume the one there.")
    parser.add_argument("--keep_last", type=count, help="Keep only this many checkpoints besides the best.")
    parser.add_argument("--distributed", action="store_true", help="Be one of torchrun's ranks.")
    parser.add_argument("--experiment_name", help="The run's parent folder under logs/rsl_rl.")
    parser.add_argument("--run_name", help="A suffix for the run folder's name.")
    parser.add_argument("--logger", choices=("tensorboard", "wandb", "neptune"), help="Where curves go.")
    parser.add_argument("--console", choices=("line", "table"), help="A line an iteration, or rsl_rl's table too.")
    parser.add_argument("--log_project_name", help="The W&B or Neptune project.")
    parser.add_argument("--print_config", action="store_true", help="Print the run's settings as YAML, and exit.")
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    if stale := {word.partition("=")[0] for word in argv} & {"--resume", "--load_run", "--load_checkpoint"}:
        raise InputError(f"There is no flag {min(stale)}. {RESUMING}")
    args = make_parser().parse(argv)
    if args.task is None and args.teacher is None:
        raise InputError("Name a task, such as --task Isaac-SAPG-Reorient.")
    if args.distributed and "WORLD_SIZE" not in os.environ:
        raise InputError("--distributed needs torchrun. Put it in front: python -m torch.distributed.run --help.")
    implied = next((name for name in algorithm_names() if agent_key(name) == args.agent), None)
    if implied and args.algo not in (None, implied):
        raise InputError(f"--algo {args.algo} contradicts --agent {args.agent}. Pass only one of them.")
    if args.teacher is not None and args.algo not in (None, DISTILLATION):
        raise InputError(f"--teacher is for --algo {DISTILLATION}. To train on from a run, use --checkpoint.")
    args.algo = DISTILLATION if args.teacher is not None else args.algo or implied
    if args.algo and not args.external_callback:  # That function may register an algorithm too.
        get_algorithm(args.algo, "--algo")
    where = ["run_dir", "device", "distributed", "ignore_memory", "console", "print_config", "env_id"]
    where += [] if args.teacher else ["teacher"]
    args.request = {key: value for key, value in vars(args).items() if key not in where}
    return args


def run(argv: list[str]) -> None:
    args = parse(argv)
    source = find_source(args)
    with signals.deferred(*signals.SCHEDULER_SIGNALS):
        # This import takes seconds, which --help and a mistyped flag should not wait for.
        from isaaclab_sapg.training.train import print_config, train

        if args.print_config:
            print_config(args)
        else:
            train(args, source)


def find_source(args: argparse.Namespace) -> Path | None:
    """Return what ``--checkpoint`` means, unless the run has checkpoints of its own by now."""
    if args.checkpoint is None or (args.run_dir is not None and checkpoints(args.run_dir)):
        return None
    return find_checkpoint(args.checkpoint, args.task)
