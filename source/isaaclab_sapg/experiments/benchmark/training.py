"""``sapg benchmark train``: the loop of ``sapg train``, with a stopwatch on the environment's step."""

from __future__ import annotations

import argparse
import math
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil
import torch

from isaaclab_sapg.algorithms.registry import BASELINE, DEFAULT_ALGORITHM
from isaaclab_sapg.config.experiment import Experiment
from isaaclab_sapg.config.flags import apply_simulation_flags
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError, TooLargeError
from isaaclab_sapg.envs.providers import load_experiment, paper_preset, register_tasks
from isaaclab_sapg.training.runner import EnsembleRunner

from .isolation import isolated, peak_memory
from .physics import WARM_UP_STEPS

_PLAIN_RUN = {"seed": None, "visualizer": None, "deterministic": False, "video": False}
_FIXED_KEYS = ("agent.max_iterations", "agent.save_interval", "agent.logger")


def plan_train(args: argparse.Namespace) -> Callable[[], list[dict[str, Any]]]:
    """Check the arguments, and return the function that measures."""
    for override in args.overrides:
        if override.partition("=")[0] in _FIXED_KEYS:
            raise InputError(f"{override} has no effect in the train benchmark. --iterations sets its length.")
    algos = list(dict.fromkeys([*(args.algo or [DEFAULT_ALGORITHM]), BASELINE]))
    sizes = args.num_envs or [None]
    for num_envs in sizes:
        for algo in algos:
            _experiment(args, algo, num_envs)
    return lambda: [row for num_envs in sizes for row in _compare(args, algos, num_envs)]


def _experiment(args: argparse.Namespace, algo: str, num_envs: int | None) -> Experiment:
    register_tasks(args.external_callback)
    # A baseline that the user did not name stays stock, as in the learner's benchmark.
    is_named = algo != BASELINE or BASELINE in (args.algo or ())
    overrides = [override for override in args.overrides if is_named or not override.startswith("agent.")]
    experiment = load_experiment(args.task, algo, None, overrides, args.device)
    flags = argparse.Namespace(num_envs=num_envs, overrides=args.overrides, **_PLAIN_RUN)
    apply_simulation_flags(experiment, flags)
    experiment.prepare(flags)
    experiment.learner.check_can_train(experiment.train_cfg, experiment.env_cfg.scene.num_envs)
    return experiment


def _budget(args: argparse.Namespace, algo: str) -> int:
    """Return the environment steps of ``presets=paper``, or of the task's own config where it has no such preset."""
    experiment = load_experiment(args.task, algo, None, paper_preset(args.task, algo), args.device)
    cfg = experiment.train_cfg
    return cfg["max_iterations"] * cfg["num_steps_per_env"] * experiment.env_cfg.scene.num_envs


def _compare(args: argparse.Namespace, algos: list[str], num_envs: int | None) -> list[dict[str, Any]]:
    """Return one row for each algorithm. One that does not fit into memory costs only its own figures."""
    rows: dict[str, dict[str, Any]] = {}
    for algo in algos:
        size = _experiment(args, algo, num_envs).env_cfg.scene.num_envs
        logger.info(f"Measuring {algo} on {args.task} with {size} environments")
        rows[algo] = row = {"task": args.task, "envs": size, "algo": algo}
        try:
            row |= isolated(_train, args, algo, num_envs)
        except TooLargeError as error:
            logger.warning(error)
            row["failed"] = "out of memory"
            continue
        row["budget_steps"] = _budget(args, algo)
        row["budget_hours"] = row["budget_steps"] / row["steps/s"] / 3600
    for row in rows.values():
        if "steps/s" in row and "steps/s" in rows[BASELINE]:
            row["speed_over_stock"] = row["steps/s"] / rows[BASELINE]["steps/s"]
    return list(rows.values())


def _train(args: argparse.Namespace, algo: str, num_envs: int | None) -> dict[str, float]:
    experiment = _experiment(args, algo, num_envs)
    cfg, horizon = experiment.train_cfg, experiment.train_cfg["num_steps_per_env"]
    warm_up = math.ceil(WARM_UP_STEPS / horizon)
    # The stopwatch ends the run at the first step of one more iteration, so only the warm-up's checkpoint is saved.
    length = warm_up + args.iterations + 1
    cfg |= {"max_iterations": length, "save_interval": length, "logger": "tensorboard"}
    with tempfile.TemporaryDirectory() as folder, experiment.simulate(argparse.Namespace(**_PLAIN_RUN)) as env:
        start = time.time() - psutil.Process().create_time()
        env.step = watch = Stopwatch(env.step, args.device, warm_up * horizon, args.iterations * horizon)
        with suppress(StopIteration):
            EnsembleRunner(env, cfg, folder, cfg["device"]).learn(length, cfg["init_at_random_ep_len"])
        return {"start_s": start, **watch.figures(env.num_envs), **_memory(args.device, watch.card_memory)}


class Stopwatch:
    """Stands in for an environment's ``step``. Whatever happens between two steps is the learner's time.

    It raises ``StopIteration`` when it has seen enough.
    """

    def __init__(
        self,
        step: Callable[[torch.Tensor], Any],
        device: str,
        warm_up_steps: int,
        timed_steps: int,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._step, self._device, self._clock = step, device, clock
        self._first, self._timed_steps = warm_up_steps, timed_steps
        self._created = self._now()
        self._starts: list[float] = []
        self._durations: list[float] = []
        self.card_memory = 0.0
        """The most that was in use on the whole GPU after a step [MB]."""

    def __call__(self, actions: torch.Tensor) -> Any:
        self._starts.append(self._now())
        if len(self._starts) > self._first + self._timed_steps:
            raise StopIteration
        result = self._step(actions)
        self._durations.append(self._now() - self._starts[-1])
        if self._device != "cpu":
            free, total = torch.cuda.mem_get_info(self._device)
            self.card_memory = max(self.card_memory, (total - free) / 1e6)
        return result

    def figures(self, num_envs: int) -> dict[str, float]:
        seconds = self._starts[-1] - self._starts[self._first]
        simulator = 100 * sum(self._durations[self._first :]) / seconds
        return {
            "warm_up_s": self._starts[self._first] - self._created,
            "steps/s": num_envs * self._timed_steps / seconds,
            "simulator_%": simulator,
            "learner_%": 100 - simulator,
        }

    def _now(self) -> float:
        if self._device != "cpu":  # This waits for all streams of the device, Warp's too.
            torch.cuda.synchronize(self._device)
        return self._clock()


def _memory(device: str, card_memory: float) -> dict[str, float]:
    """The driver's count is the only one that has Warp's arrays, its CUDA graph's scratch space, and PhysX's."""
    if device == "cpu":
        return {"peak_MB": peak_memory("cpu")}
    tensors = torch.cuda.max_memory_reserved(device) / 1e6
    return {"peak_MB": card_memory, "torch_MB": tensors, "host_MB": peak_memory("cpu")}
