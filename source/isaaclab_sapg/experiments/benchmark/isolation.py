"""Runs a measurement in a process of its own, so that its memory and its simulator are its alone."""

from __future__ import annotations

import contextlib
import io
import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from isaaclab_sapg.core.validation import TooLargeError


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return ``function(*arguments)``, called in a new process with its printing silenced."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(_quietly, function, *arguments).result()
        except BrokenProcessPool:
            raise TooLargeError(
                "The measuring process was killed, most likely for its memory. Lower --num_envs."
            ) from None


def peak_memory(device: str) -> float:
    """Return the most that this process has held on the device [MB]: tensors on a GPU, resident memory on a CPU."""
    if device != "cpu":
        import torch

        return torch.cuda.max_memory_allocated(device) / 1e6
    # ru_maxrss would include the peak of the parent process.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    with contextlib.redirect_stdout(io.StringIO()):
        return function(*arguments)
