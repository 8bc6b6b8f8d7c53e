"""``sapg benchmark``."""

from __future__ import annotations

import argparse
import json
import os
import platform
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from isaaclab_sapg.core.files import written_whole
from isaaclab_sapg.core.validation import InputError, TooLargeError, check_choice

from .arguments import Parser, count, counts, names
from .tables import table

_PARTS = {
    "learner": ("shapes", "learners", "iterations", "only"),
    "physics": ("task", "external_callback", "backends", "num_steps"),
    "train": ("task", "external_callback", "algo", "iterations"),
}
"""The flags that each part reads, besides those that all do."""
_DEFAULTS = {"iterations": 5, "task": "Isaac-SAPG-Reorient", "num_steps": 100}


def parse(argv: list[str]) -> argparse.Namespace:
    part = argv[0] if argv and argv[0].isalpha() else None
    if part is not None:
        check_choice("The benchmark", part, _PARTS)
    args = make_parser().parse(argv[1:] if part else argv)
    has_simulator = find_spec("isaaclab") is not None
    if part in ("physics", "train") and not has_simulator:
        raise InputError(f"The {part} benchmark needs Isaac Lab. Run it through ./isaaclab.sh.")
    args.parts = [part] if part else ["learner", "physics"][: 1 + has_simulator]
    _check_all_is_used(args)
    vars(args).update({flag: value for flag, value in _DEFAULTS.items() if getattr(args, flag) is None})
    if args.output is not None and (args.output.is_dir() or not os.access(args.output.parent, os.W_OK)):
        raise InputError(f"Cannot write {args.output}. Pass a file in a folder that exists and is writable.")
    return args


def make_parser() -> Parser:
    parser = Parser(
        "benchmark",
        "Time the learner beside stock rsl_rl PPO, and a task on each physics backend. With 'train', time the whole"
        " training loop instead, and say how long the paper's budget takes.",
        "[learner|physics|train] [options] [agent.KEY=VALUE ...] [env.KEY=VALUE ...]",
    )
    parser.add_argument("--device", help="cpu, cuda or cuda:N. By default the GPU, if there is one.")
    parser.add_argument("--num_envs", type=counts, help="Numbers of environments, such as 256,2560.")
    parser.add_argument("--output", type=Path, help="Also write the figures to this JSON file.")
    parser.add_argument("--iterations", type=count, help="learner and train: timed iterations of each row (5).")
    parser.add_argument("--task", help="physics and train: a registered task (Isaac-SAPG-Reorient).")
    parser.add_argument("--external_callback", help="physics and train: module.function that registers your tasks.")
    learner, physics, train = (parser.add_argument_group(part) for part in _PARTS)
    learner.add_argument("--shapes", type=names, help="hand, kuka or both (default).")
    learner.add_argument("--learners", type=names, help="The table's rows, such as stock,sapg. All by default.")
    learner.add_argument("--only", choices=("time", "memory"), help="Skip the other measurement.")
    physics.add_argument("--backends", type=names, help="Such as mujoco_cpu,physx. All that are installed by default.")
    physics.add_argument("--num_steps", type=count, help="Timed control steps (100).")
    train.add_argument("--algo", type=names, help="The algorithms to time beside stock, such as sapg,cpo (sapg).")
    return parser


def _check_all_is_used(args: argparse.Namespace) -> None:
    for flag in dict.fromkeys(flag for flags in _PARTS.values() for flag in flags):
        readers = [part for part, flags in _PARTS.items() if flag in flags]
        if getattr(args, flag) is not None and not set(readers) & set(args.parts):
            raise InputError(f"--{flag} has no effect outside the {' or '.join(readers)} benchmark.")
    for override in args.overrides:
        needed = "learner" if override.startswith("agent.") else "physics"
        if not {needed, "train"} & set(args.parts):
            raise InputError(f"{override} has no effect outside the {needed} benchmark and the train benchmark.")


def run(argv: list[str]) -> None:
    args = parse(argv)

    import torch

    from isaaclab_sapg.core.devices import resolve_device

    wants_cpu = args.parts == ["train"] and "physics=mujoco_cpu" in args.overrides  # As in ``train`` itself.
    args.device = resolve_device(args.device or ("cpu" if wants_cpu else None))
    # Each part checks its input when it is planned, so that no mistake waits for the other's measurements.
    plans = {}
    if "learner" in args.parts:
        from isaaclab_sapg.experiments.benchmark.learner import plan_learner

        plans["learner"] = plan_learner(args)
    if "physics" in args.parts:
        from isaaclab_sapg.experiments.benchmark.physics import plan_physics

        plans["physics"] = plan_physics(args)
    if "train" in args.parts:
        from isaaclab_sapg.experiments.benchmark.training import plan_train

        plans["train"] = plan_train(args)
    hardware = _processor() if args.device == "cpu" else torch.cuda.get_device_name(args.device)
    results: dict[str, Any] = {"hardware": hardware, "threads": torch.get_num_threads(), "torch": torch.__version__}
    print(f"{hardware}, {results['threads']} threads, torch {results['torch']}", flush=True)
    for part, measure in plans.items():
        results[part] = measure()
        print(f"\n{table(results[part])}\n", flush=True)
        if args.output is not None:
            with written_whole(args.output) as partial:
                partial.write_text(json.dumps(results | {"overrides": args.overrides}, indent=2) + "\n")
        if all("failed" in row for row in results[part]):
            raise TooLargeError("Nothing could be measured. Lower --num_envs.")


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
