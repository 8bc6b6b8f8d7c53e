"""Estimates a GPU run's memory on a CPU: counts allocations at two small sizes, and extends the line.

Run as a module, it prints the table of docs/physics.md for the tasks that it is given.
"""

import gc
import sys
from contextlib import contextmanager
from itertools import accumulate

import torch
import warp as wp
from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.algorithms.registry import PAPER_ENVS
from isaaclab_sapg.envs.providers import load_experiment
from tests.support.sim import idle, started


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


def _experiment(task, physics, num_envs):
    overrides = ["presets=paper", f"physics={physics}", f"env.scene.num_envs={num_envs}"]
    return load_experiment(f"Isaac-SAPG-{task}", "sapg", None, overrides, "cpu")


def _warp_peak(task, num_envs):
    """Return the most bytes in Warp's arrays during a step."""
    experiment = _experiment(task, "newton_mjwarp", num_envs)
    with _counting_warp() as arrays, started(experiment.task, experiment.env_cfg) as env:
        idle(env)
        gc.collect()
        arrays.peak = 0
        idle(env)
        return arrays.peak


def _learner_peak(task, num_envs):
    """Return the most bytes in the tensors that two iterations of SAPG allocate."""
    experiment = _experiment(task, "mujoco_cpu", num_envs)
    cfg, algorithm = experiment.train_cfg, experiment.train_cfg["algorithm"]
    algorithm["num_learning_epochs"] = 1
    algorithm["micro_batch_size"] = (algorithm["micro_batch_size"] or 10**9) * num_envs // PAPER_ENVS
    with started(experiment.task, experiment.env_cfg) as env, torch.profiler.profile(profile_memory=True) as profile:
        EnsembleRunner(RslRlVecEnvWrapper(env, cfg["clip_actions"]), cfg, device="cpu").learn(2)
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))


def _at_the_papers_size(peak, task, size):
    small, large = peak(task, size), peak(task, 2 * size)
    return (large + (large - small) * (PAPER_ENVS - 2 * size) / size) / 1e9


def warp_gigabytes(task):
    return _at_the_papers_size(_warp_peak, task, 48)


def learner_gigabytes(task):
    """With fewer environments, the peak is the optimiser's step or is set by how windows divide into batches."""
    return _at_the_papers_size(_learner_peak, task, 384)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        warp, learner = warp_gigabytes(name), learner_gigabytes(name)
        print(f"| {name} | {warp:.1f} | {learner:.1f} | {warp + learner:.1f} |", flush=True)
