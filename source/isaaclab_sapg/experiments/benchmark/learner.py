"""``sapg benchmark learner``. It needs only torch, tensordict and rsl_rl."""

from __future__ import annotations

import argparse
import ctypes
from collections.abc import Callable
from statistics import mean, median
from typing import Any

import torch

from isaaclab_sapg.algorithms.convert import learner_class, resolve
from isaaclab_sapg.algorithms.registry import BASELINE, PAPER_ENVS
from isaaclab_sapg.config.overrides import as_tree
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import check_choice, check_key

from .arithmetic import count_operations, peak_rate
from .contestants import LEARNERS, SHAPES, TimedLearner, Times, train_cfg
from .isolation import isolated, peak_memory

_M_MMAP_THRESHOLD = -3


def plan_learner(args: argparse.Namespace) -> Callable[[], list[dict[str, Any]]]:
    """Check the arguments, and return the function that measures."""
    pairs = (override.partition("=")[::2] for override in args.overrides if override.startswith("agent."))
    changes = as_tree({key.removeprefix("agent."): text for key, text in pairs})
    for key in changes:
        check_key("agent", key, ("algorithm", "actor", "critic", "torch_compile_mode"))
    cases = []
    for shape in args.shapes or SHAPES:
        check_choice("--shapes", shape, SHAPES)
        for num_envs in args.num_envs or [SHAPES[shape].cpu_envs if args.device == "cpu" else PAPER_ENVS]:
            cfgs = {}
            for learner in args.learners or LEARNERS:
                check_choice("--learners", learner, LEARNERS)
                cfgs[learner] = cfg = train_cfg(SHAPES[shape], learner, changes)
                learner_class(cfg).check_can_train(resolve(cfg), num_envs)
            cases.append((shape, num_envs, cfgs))
    return lambda: [row for case in cases for row in _measure(*case, args)]


def _measure(shape: str, num_envs: int, cfgs: dict[str, Any], args: argparse.Namespace) -> list[dict[str, Any]]:
    logger.info(f"Measuring the {shape} shape with {num_envs} environments")
    rows: dict[str, dict[str, Any]] = {name: {"shape": shape, "envs": num_envs, "learner": name} for name in cfgs}
    if args.only != "memory":
        times, limits = isolated(_race, shape, cfgs, num_envs, args.device, args.iterations)
        for name, laps in times.items():
            rows[name] |= {"rollout_s": median(t.rollout for t in laps), "update_s": median(t.update for t in laps)}
            if BASELINE in times:  # Round by round, because neighbours in time share the machine's load.
                rounds = zip(laps, times[BASELINE], strict=True)
                rows[name]["time_over_stock"] = median(
                    (a.rollout + a.update) / (b.rollout + b.update) for a, b in rounds
                )
            rows[name]["diagnostics_%"] = 100 * mean(t.diagnostics / (t.rollout + t.update) for t in laps)
            rows[name]["share_of_limit_%"] = 100 * limits[name] / median(t.rollout + t.update for t in laps)
        if BASELINE in times and (
            ours := next((name for name in ("sapg", *times) if name in times and name != BASELINE), None)
        ):
            limit = {"time_over_stock": limits[ours] / median(t.rollout + t.update for t in times[BASELINE])}
            rows["limit"] = {"shape": shape, "envs": num_envs, "learner": f"{ours}, products alone"} | limit
    if args.only != "time":
        for name, cfg in cfgs.items():
            rows[name]["peak_MB"] = isolated(_memory, shape, cfg, num_envs, args.device)
    return list(rows.values())


def _race(
    shape: str, cfgs: dict[str, Any], num_envs: int, device: str, iterations: int
) -> tuple[dict[str, list[Times]], dict[str, float]]:
    """The learners take turns, one iteration each. The first round warms up. Also return each one's limit [s]."""
    torch.backends.cuda.matmul.allow_tf32 = True  # As Isaac Lab trains.
    contestants = {name: TimedLearner(SHAPES[shape], cfg, num_envs, device) for name, cfg in cfgs.items()}
    rounds = [{name: contestant.iterate() for name, contestant in contestants.items()} for _ in range(1 + iterations)]
    del contestants
    rate = peak_rate(device)
    limits = {name: count_operations(SHAPES[shape], cfg, num_envs, device) / rate for name, cfg in cfgs.items()}
    return {name: [times[name] for times in rounds[1:]] for name in cfgs}, limits


def _memory(shape: str, cfg: dict[str, Any], num_envs: int, device: str) -> float:
    if device == "cpu":  # Freed tensors go back to the system at once, so resident memory follows the live ones.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**16)
    before = peak_memory(device)
    TimedLearner(SHAPES[shape], cfg, num_envs, device).iterate()
    return peak_memory(device) - before
