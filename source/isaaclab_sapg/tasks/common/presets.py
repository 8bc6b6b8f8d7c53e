"""The two sizes of every task: ``presets=paper`` and ``presets=cpu``."""

from __future__ import annotations

import re
from typing import Any

import torch
from isaaclab_tasks.utils import preset

from isaaclab_sapg.validation import InputError

HAS_GPU = torch.cuda.is_available()
DEFAULT_DEVICE = "cuda:0" if HAS_GPU else "cpu"
PAPER_ENVS = 24_576


def sized(paper: Any, cpu: Any) -> Any:
    """Return a config value that is the paper's on a machine with a GPU and the ``cpu`` preset's without one."""
    return preset(default=paper if HAS_GPU else cpu, paper=paper, cpu=cpu)


def check_device(device: str) -> None:
    """Raise :class:`InputError` unless this machine has the device. A GPU that was asked for never gives way."""
    if device == "cpu":
        return
    match = re.fullmatch(r"cuda(?::(\d+))?", device)
    if match is None:
        raise InputError(f"There is no device '{device}'. Use cpu, cuda or cuda:<number>.")
    count = torch.cuda.device_count()
    if int(match[1] or 0) >= count:
        remedy = f"Use cuda:0 to cuda:{count - 1}." if count else "Check the NVIDIA driver, or use --device cpu."
        raise InputError(f"Device '{device}' was asked for, but PyTorch sees {count or 'no'} GPU(s). {remedy}")
