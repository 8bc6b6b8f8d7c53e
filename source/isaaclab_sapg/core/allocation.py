"""Turns the out-of-memory errors of all libraries into one that names the settings to lower."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from .validation import TooLargeError

_FAILED_ALLOCATION = re.compile(
    r"out of memory|can't allocate memory|_ALLOC(ATION)?_FAILED|Failed to allocate \d+ bytes|buffer capacity exceeds"
)
"""How CUDA, PyTorch on a CPU, cuBLAS and cuDNN, Warp, and its deterministic mode say it, in a ``RuntimeError``."""


@contextmanager
def out_of_memory_as(explanation: str) -> Iterator[None]:
    """Turn any library's failed allocation, on any device, into a :class:`TooLargeError` with this explanation."""
    try:
        yield
    except TooLargeError:
        raise
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, RuntimeError) and not _FAILED_ALLOCATION.search(str(error)):
            raise
        raise TooLargeError(f"{explanation} The cause: {str(error) or type(error).__name__}") from error


def explain_simulator_out_of_memory() -> AbstractContextManager[None]:
    """Explain a lack of memory outside the learner, which has an explanation of its own."""
    return out_of_memory_as(
        "The simulation ran out of memory. Stop other programs on the device, or lower --num_envs, which several GPUs"
        " can share under torchrun. On MuJoCo, env.sim.physics.solver_cfg.nconmax, .nccdmax and .njmax size the"
        " buffers of each environment, and --deterministic takes many times as much. A lower"
        " agent.algorithm.micro_batch_size leaves the simulator more room."
    )
