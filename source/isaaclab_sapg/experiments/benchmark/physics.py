"""``sapg benchmark physics``."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch

from isaaclab_sapg.algorithms.registry import DEFAULT_ALGORITHM, PAPER_ENVS
from isaaclab_sapg.config.experiment import NATIVE_PRESET, Experiment
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.envs.isaac_lab.backends import WARP_PRESET
from isaaclab_sapg.envs.isaac_lab.warp_limits import check_warp_limits
from isaaclab_sapg.envs.providers import load_experiment, register_tasks
from isaaclab_sapg.physics.physx import prepare_physx

from .isolation import isolated, peak_memory

WARM_UP_STEPS = 30
"""Long enough for objects to land, and for every kernel to be loaded."""

MUJOCO_ALONE = "MuJoCo alone"
"""The row for the time that ``mujoco_cpu`` spends in native MuJoCo. No change to the rest of a step can beat it."""


def plan_physics(args: argparse.Namespace) -> Callable[[], list[dict[str, Any]]]:
    """Check the arguments, and return the function that measures."""
    if any(override.startswith("physics=") for override in args.overrides):
        raise InputError("The benchmark chooses the physics. Use --backends in place of physics=.")
    installed = {WARP_PRESET: True, NATIVE_PRESET: args.device == "cpu", "physx": find_spec("ovphysx") is not None}
    backends = args.backends or [name for name, present in installed.items() if present]
    for backend in backends:
        env_cfg = _experiment(args, backend).env_cfg
        prepare_physx(env_cfg.sim.physics)
        check_warp_limits(env_cfg)

    def measure() -> list[dict[str, Any]]:
        rows = []
        for num_envs in args.num_envs or [512 if args.device == "cpu" else PAPER_ENVS]:
            group: dict[str, dict[str, float]] = {}
            for backend in backends:
                logger.info(f"Measuring {backend} on {args.task} with {num_envs} environments")
                group |= isolated(_step, args, backend, num_envs)
            for backend, figures in group.items():
                if WARP_PRESET in group:
                    figures[f"over_{WARP_PRESET}"] = figures["steps/s"] / group[WARP_PRESET]["steps/s"]
                rows.append({"task": args.task, "envs": num_envs, "physics": backend, **figures})
        return rows

    return measure


def _experiment(args: argparse.Namespace, backend: str) -> Experiment:
    register_tasks(args.external_callback)
    overrides = [override for override in args.overrides if not override.startswith("agent.")]
    return load_experiment(args.task, DEFAULT_ALGORITHM, None, [f"physics={backend}", *overrides], args.device)


def _step(args: argparse.Namespace, backend: str, num_envs: int) -> dict[str, dict[str, float]]:
    """Step the whole environment, with rewards, resets and observations, under a new policy's random actions."""
    experiment, start = _experiment(args, backend), time.perf_counter()
    experiment.env_cfg.scene.num_envs, experiment.env_cfg.seed = num_envs, 0
    with experiment.simulate(argparse.Namespace(visualizer=None, deterministic=False)) as env:
        stepper = getattr(getattr(env.unwrapped.sim.physics_manager, "_solver", None), "stepper", None)
        clock, in_mujoco = [time.perf_counter()], []
        with torch.inference_mode():
            for steps in (WARM_UP_STEPS, args.num_steps):
                for _ in range(steps):
                    rewards = env.step(torch.randn(num_envs, env.num_actions, device=env.device))[1]
                rewards.cpu()  # Waits for a GPU.
                clock.append(time.perf_counter())
                in_mujoco.append(0.0 if stepper is None else stepper.seconds)
    steps, seconds, native = num_envs * args.num_steps, clock[2] - clock[1], in_mujoco[1] - in_mujoco[0]
    rows = {backend: {"start_s": clock[0] - start, "process_MB": peak_memory("cpu"), "steps/s": steps / seconds}}
    if native:
        rows[backend]["outside_MuJoCo_%"] = 100 * (1 - native / seconds)
        rows[MUJOCO_ALONE] = {"steps/s": steps / native}
    return rows
