"""The limit of a learner's speed: its matrix products alone, at the best rate that the device reaches."""

from __future__ import annotations

from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile
from torch.utils.benchmark import Timer

from .contestants import Shape, TimedLearner


def count_operations(shape: Shape, cfg: dict[str, Any], num_envs: int, device: str) -> int:
    """Return the multiplications and additions in one iteration's matrix products."""
    contestant = TimedLearner(shape, cfg | {"torch_compile_mode": None}, num_envs, device)
    # The profiler cannot see into the libraries' fused recurrent layers.
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        torch.backends.cudnn.flags(enabled=False),
        profile(activities=[ProfilerActivity.CPU], with_flops=True, acc_events=True) as profiler,
    ):
        contestant.iterate()
    return sum(event.flops for event in profiler.key_averages() if event.key.endswith("mm"))


def peak_rate(device: str) -> float:
    """Return the operations a second in a product of two large float32 matrices."""
    size = 2048 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device)
    timer = Timer("matrix @ matrix", globals={"matrix": matrix}, num_threads=torch.get_num_threads())
    return 2 * size**3 / min(timer.blocked_autorange(min_run_time=2).times)
