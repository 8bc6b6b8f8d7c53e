"""Which devices this machine has."""

from __future__ import annotations

import os
import re

import torch

from .validation import InputError

HAS_GPU = torch.cuda.is_available()
_OWN_GPU = f"cuda:{os.getenv('LOCAL_RANK', '0')}"
"""Under torchrun, each rank of a machine has its own."""
DEFAULT_DEVICE = _OWN_GPU if HAS_GPU else "cpu"


def resolve_device(device: str | None) -> str:
    """Return the full name of the device that the user asked for, or of the default one."""
    if device not in (None, "cpu", "cuda") and int(os.getenv("WORLD_SIZE", "1")) > 1:
        raise InputError(f"Each rank takes its own GPU, not '{device}'. Use --device cuda and CUDA_VISIBLE_DEVICES.")
    device = _OWN_GPU if device == "cuda" else device or DEFAULT_DEVICE
    check_device(device)
    return device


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
