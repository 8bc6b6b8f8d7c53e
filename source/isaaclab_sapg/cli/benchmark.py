"""``sapg benchmark``."""

from __future__ import annotations

import argparse
import json
import os
import platform
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from isaaclab_sapg.validation import InputError, check_choice

from .arguments import Parser, count

_PARTS = ("learner", "physics")


def parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser("benchmark", "Time the learner beside stock rsl_rl PPO, and a task on each physics backend.")
    parser.usage = "%(prog)s [learner|physics] [options] [agent.KEY=VALUE ...] [env.KEY=VALUE ...]"
    parser.add_argument("--device", help="cpu, cuda or cuda:N. By default the GPU, if there is one.")
    parser.add_argument("--num_envs", type=counts, help="Numbers of environments, such as 256,2560.")
    parser.add_argument("--output", type=Path, help="Also write the figures to this JSON file.")
    learner, physics = (parser.add_argument_group(part) for part in _PARTS)
    learner.add_argument("--shapes", type=names, help="hand, kuka or both (default).")
    learner.add_argument("--learners", type=names, help="The table's rows, such as stock,sapg. All by default.")
    learner.add_argument("--iterations", type=count, default=5, help="Timed iterations of each learner (5).")
    learner.add_argument("--only", choices=("time", "memory"), help="Skip the other measurement.")
    physics.add_argument("--task", default="Isaac-SAPG-Reorient", help="A registered task (Isaac-SAPG-Reorient).")
    physics.add_argument("--backends", type=names, help="Such as mujoco_cpu,physx. All that are installed by default.")
    physics.add_argument("--num_steps", type=count, default=100, help="Timed control steps (100).")
    part = argv[0] if argv and argv[0].isalpha() else None
    if part is not None:
        check_choice("The benchmark", part, _PARTS)
    args = parser.parse(argv[1:] if part else argv)
    has_simulator = find_spec("isaaclab") is not None
    if part == "physics" and not has_simulator:
        raise InputError("The physics benchmark needs Isaac Lab. Run it through ./isaaclab.sh.")
    args.parts = [part] if part else _PARTS[: 1 + has_simulator]
    for override in args.overrides:
        if (needed := "learner" if override.startswith("agent.") else "physics") not in args.parts:
            raise InputError(f"{override} has no effect outside the {needed} benchmark.")
    if args.output is not None and (args.output.is_dir() or not os.access(args.output.parent, os.W_OK)):
        raise InputError(f"Cannot write {args.output}. Pass a file in a folder that exists and is writable.")
    return args


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def counts(text: str) -> list[int]:
    return [count(name) for name in names(text)]


def run(argv: list[str]) -> None:
    args = parse(argv)

    import torch

    from isaaclab_sapg.devices import resolve_device

    args.device = resolve_device(args.device)
    # Each part checks its input when it is planned, so that no mistake waits for the other's measurements.
    plans = {}
    if "learner" in args.parts:
        from .benchmark_learner import plan_learner

        plans["learner"] = plan_learner(args)
    if "physics" in args.parts:
        from .benchmark_physics import plan_physics

        plans["physics"] = plan_physics(args)
    hardware = _processor() if args.device == "cpu" else torch.cuda.get_device_name(args.device)
    results: dict[str, Any] = {"hardware": hardware, "threads": torch.get_num_threads(), "torch": torch.__version__}
    print(f"{hardware}, {results['threads']} threads, torch {results['torch']}", flush=True)
    for part, measure in plans.items():
        results[part] = measure()
        print(f"\n{table(results[part])}\n", flush=True)
        if args.output is not None:
            args.output.write_text(json.dumps(results | {"overrides": args.overrides}, indent=2) + "\n")


def table(rows: list[dict[str, Any]]) -> str:
    """Return the rows as a Markdown table with aligned columns."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    lines = [[key.replace("_", " ") for key in keys], *([_cell(row.get(key)) for key in keys] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.rjust, line, widths))} |" for line in lines)


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.2f}"
    return value or ""


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
