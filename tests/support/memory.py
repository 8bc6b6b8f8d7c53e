"""Estimates a GPU run's memory on a CPU: counts allocations at two small sizes, and extends the line.

Run as a module, it prints the table of docs/physics.md for the tasks that it is given.
"""

import gc
import sys
from contextlib import contextmanager
from itertools import accumulate

import numpy as np
import torch
import warp as wp
from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.ensemble.config.recipes import PAPER_ENVS
from isaaclab_sapg.launch.experiment import load_experiment
from tests.support.sim import idle, started

SIZES = (48, 96)


class _Counting:
    """Stands in for a Warp allocator. It counts only what it handed out itself."""

    def __init__(self, allocator):
        self._allocator, self.held, self.peak = allocator, 0, 0

    def __getattr__(self, name):
        return getattr(self._allocator, name)

    def allocate(self, size):
        self.held += size
        self.peak = max(self.peak, self.held)
        return self._allocator.allocate(size)

    def deallocate(self, pointer, size):
        self.held -= size
        self._allocator.deallocate(pointer, size)


@contextmanager
def _counting_warp():
    device = wp.get_device("cpu")
    stock, device.default_allocator = device.default_allocator, _Counting(device.default_allocator)
    try:
        yield device.default_allocator
    finally:
        device.default_allocator = stock


def _count(task, num_envs, overrides, learn):
    """Return the peak bytes of Warp's arrays, and of the tensors that an iteration of SAPG allocates."""
    overrides = ["presets=paper", "physics=newton_mjwarp", f"env.scene.num_envs={num_envs}", *overrides]
    experiment = load_experiment(f"Isaac-SAPG-{task}", "sapg", None, overrides, "cpu")
    with _counting_warp() as arrays, started(experiment.task, experiment.env_cfg) as env:
        idle(env)
        gc.collect()
        arrays.peak = 0
        idle(env)
        return arrays.peak, _learner_peak(env, experiment.train_cfg) if learn else 0


def _learner_peak(env, cfg):
    algorithm = cfg["algorithm"]
    algorithm["num_learning_epochs"] = 1
    algorithm["micro_batch_size"] = (algorithm["micro_batch_size"] or 10**9) * env.num_envs // PAPER_ENVS
    with torch.profiler.profile(profile_memory=True) as profile:
        EnsembleRunner(RslRlVecEnvWrapper(env, cfg["clip_actions"]), cfg, device="cpu").learn(2)
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))


def gigabytes_at_the_papers_size(task, *overrides, learn=False):
    small, large = (np.array(_count(task, size, overrides, learn)) for size in SIZES)
    return (large + (large - small) * (PAPER_ENVS - SIZES[1]) / (SIZES[1] - SIZES[0])) / 1e9


if __name__ == "__main__":
    for name in sys.argv[1:]:
        warp, learner = gigabytes_at_the_papers_size(name, learn=True)
        print(f"| {name} | {warp:.1f} | {learner:.1f} | {warp + learner:.1f} |", flush=True)
