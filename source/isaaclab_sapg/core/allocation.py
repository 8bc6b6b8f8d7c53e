"""How much memory a device has, and one error for every library's failure to get more."""

from __future__ import annotations

import os
import re
import resource
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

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


def capacity(device: str) -> int:
    """Return the GPU's memory, or the least of the host's, this process's limits and those of its control groups."""
    if device != "cpu":
        import torch

        return torch.cuda.get_device_properties(device).total_memory
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits += group_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(limit for limit in limits if limit > 0)])


def group_limits(membership: Path, mount: Path) -> list[int]:
    """Return the memory limits of the control groups that ``membership`` lists, and of their parents."""
    limits, lines = [], membership.read_text().splitlines() if membership.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # Versions 1 and 2.
        for level in (Path(group), *Path(group).parents):
            with suppress(OSError, ValueError):  # No such controller, or "max".
                limits.append(int(Path(f"{mount}/{controllers}{level}", name).read_text()))
    return limits
