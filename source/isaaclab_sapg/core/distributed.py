"""Collective operations of a distributed run. In a single process, each returns its input."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from .validation import RUN_ERRORS, InputError

T = TypeVar("T")

_TIMEOUT = timedelta(minutes=15)
"""How long a rank waits for a silent one. It must cover the spread in the simulators' start-up times."""


def join(device: str) -> None:
    """Join the group that torchrun describes in the environment, if any: by NCCL on a GPU, and by gloo on a CPU."""
    if int(os.getenv("WORLD_SIZE", "1")) > 1 and not dist.is_initialized():
        on_gpu = torch.device(device).type == "cuda"
        if on_gpu:
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if on_gpu else "gloo", timeout=_TIMEOUT)


@contextmanager
def joined(device: str) -> Iterator[None]:
    """Be in the group for a while.

    Under NCCL, closing the group waits for the other ranks. An error or Ctrl-C may have hit this rank alone, so the
    group then stays open: the process exits, and torchrun ends the others. Closing gloo's waits for nobody.
    """
    join(device)
    all_leave = False
    try:
        yield
        all_leave = True
    except SystemExit as stop:
        all_leave = stop.code == os.EX_TEMPFAIL  # The ranks agreed to save and stop.
        raise
    finally:
        if dist.is_initialized() and (all_leave or dist.get_backend() == "gloo"):
            dist.destroy_process_group()


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def summed(tensor: torch.Tensor) -> torch.Tensor:
    """Return the sum over all ranks."""
    if dist.is_initialized():
        tensor = tensor.clone()
        dist.all_reduce(tensor)
    return tensor


def averaged(tensor: torch.Tensor) -> torch.Tensor:
    """Return the mean over all ranks."""
    return summed(tensor) / world_size() if dist.is_initialized() else tensor


def gathered(value: T) -> list[T]:
    """Return every rank's value, in rank order. Tensors in it must be on the host."""
    if not dist.is_initialized():
        return [value]
    values: list[Any] = [None] * world_size()
    dist.all_gather_object(values, value)
    return values


def copy_from_first(module: torch.nn.Module) -> None:
    """Give the module rank 0's weights and buffers."""
    if dist.is_initialized():
        for tensor in module.state_dict().values():
            if isinstance(tensor, torch.Tensor):
                dist.broadcast(tensor, src=0)


def on_first(function: Callable[[], T]) -> T:
    """Call ``function`` on rank 0 only. All ranks return its result, or raise the error that explains its failure."""
    if not dist.is_initialized():
        return function()
    outcome: list[Any] = [None, None]
    if rank() == 0:
        try:
            outcome[0] = function()
        except (InputError, *RUN_ERRORS) as error:
            outcome[1] = error
    dist.broadcast_object_list(outcome, src=0)
    if outcome[1] is not None:
        raise outcome[1]
    return outcome[0]
