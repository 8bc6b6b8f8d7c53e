"""Which devices this machine has."""

from __future__ import annotations

import re

import torch

from .validation import InputError

HAS_GPU = torch.cuda.is_available()
DEFAULT_DEVICE = "cuda:0" if HAS_GPU else "cpu"


def resolve_device(device: str | None) -> str:
    """Return the full name of the device that the user asked for, or of the default one."""
    if device is None:
        return DEFAULT_DEVICE
    check_device(device)
    return "cuda:0" if device == "cuda" else device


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
