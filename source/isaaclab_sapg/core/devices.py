"""Which devices this machine has, and why a GPU that it has cannot be used."""

from __future__ import annotations

import os
import re
import subprocess

import torch

from .validation import InputError

HAS_GPU = torch.cuda.is_available()
_OWN_GPU = f"cuda:{os.getenv('LOCAL_RANK', '0')}"
"""Under torchrun, each rank of a machine has its own."""
DEFAULT_DEVICE = _OWN_GPU if HAS_GPU else "cpu"

_FIRST_DRIVERS = {12: 525, 13: 580}
"""The oldest NVIDIA driver that runs each major version of CUDA."""
_FIRST_CUDA_12_CARD = 70
"""The lowest compute capability that the build of requirements-cuda12.txt has kernels for."""
_VERSION_MISMATCH = 18
"""nvidia-smi's exit status when the driver was updated and its old kernel module is still loaded."""

_INSTALL_CUDA_12 = (
    "Install for CUDA 12: put SAPG_CUDA=12 in front of ./isaaclab.sh once, or of the command that builds the image."
)
_USE_CPU = "To run without the GPU, pass --device cpu or set CUDA_VISIBLE_DEVICES=-1."


def resolve_device(device: str | None) -> str:
    """Return the full name of the device that the user asked for, or of the default one."""
    if device not in (None, "cpu", "cuda") and int(os.getenv("WORLD_SIZE", "1")) > 1:
        raise InputError(f"Each rank takes its own GPU, not '{device}'. Use --device cuda and CUDA_VISIBLE_DEVICES.")
    if device is None and not HAS_GPU:
        check_no_gpu_is_missed()
    device = _OWN_GPU if device == "cuda" else device or DEFAULT_DEVICE
    check_device(device)
    return device


def check_device(device: str) -> None:
    """Raise :class:`InputError` unless PyTorch can compute on the device. A GPU that was asked for never gives way."""
    if device == "cpu":
        return
    match = re.fullmatch(r"cuda(?::(\d+))?", device)
    if match is None:
        raise InputError(f"There is no device '{device}'. Use cpu, cuda or cuda:<number>.")
    check_no_gpu_is_missed()
    count = 0 if _start_cuda() else torch.cuda.device_count()
    if int(match[1] or 0) >= count:
        remedy = f"Use cuda:0 to cuda:{count - 1}." if count else "Check the NVIDIA driver, or use --device cpu."
        raise InputError(f"Device '{device}' was asked for, but PyTorch sees {count or 'no'} GPU(s). {remedy}")
    _check_card(device)


def check_no_gpu_is_missed() -> None:
    """Raise :class:`InputError` if the driver has a GPU that PyTorch cannot start, unless the user has hidden it."""
    if os.getenv("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (failure := _start_cuda()):
        return
    if found := _ask_driver():
        card, driver = found
        raise InputError(f"PyTorch cannot use this machine's {card}. {_diagnose(driver, failure)} {_USE_CPU}")


def _start_cuda() -> str | None:
    """Return PyTorch's reason if CUDA does not start. ``device_count()`` cannot tell: it also counts unusable cards."""
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:  # The second is what a build without CUDA raises.
        return str(error).strip()
    return None


def _ask_driver() -> tuple[str, str] | None:
    """Return the first card's name and the driver's version, or None where the driver shows no card."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, check=False)
    except OSError:
        return None
    if answer.returncode == _VERSION_MISMATCH:
        raise InputError(
            f"The NVIDIA driver was updated, and the old one is still loaded. Restart the machine. {_USE_CPU}"
            f" nvidia-smi said: {' '.join(answer.stdout.split())}"
        )
    match = re.search(r"^(.+), (\d+\.[\d.]+)$", answer.stdout, re.MULTILINE)
    return (match[1], match[2]) if match else None


def _diagnose(driver: str, failure: str) -> str:
    """Return the cause and the remedy."""
    if torch.version.cuda is None:
        return f"The driver is {driver}, but torch {torch.__version__} is built without CUDA. Install a CUDA build."
    cuda, present = int(torch.version.cuda.partition(".")[0]), int(driver.partition(".")[0])
    if present >= (needed := _FIRST_DRIVERS.get(cuda, 0)):
        return (
            f"The driver, {driver}, is new enough. Check CUDA_VISIBLE_DEVICES and nvidia-smi. PyTorch said: {failure}."
        )
    remedy = f"{_INSTALL_CUDA_12} Or update the driver." if present >= _FIRST_DRIVERS[12] else "Update the driver."
    return f"The driver is {driver}, and torch {torch.__version__} for CUDA {cuda} needs {needed} or later. {remedy}"


def _check_card(device: str) -> None:
    """CUDA starts on a card that is older than all of PyTorch's kernels, and fails only at the first one."""
    major, minor = torch.cuda.get_device_capability(device)
    oldest = min(map(int, re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))), default=0)
    if (capability := 10 * major + minor) < oldest:
        remedy = _INSTALL_CUDA_12 if capability >= _FIRST_CUDA_12_CARD else "Use a newer card."
        raise InputError(
            f"PyTorch cannot use {device}, a {torch.cuda.get_device_name(device)}. It is sm_{capability}, and torch"
            f" {torch.__version__} for CUDA {torch.version.cuda} needs sm_{oldest} or later. {remedy} {_USE_CPU}"
        )
