"""What ``physics=physx`` needs in order to start without Isaac Sim."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

import warp as wp
from isaaclab.physics import PhysxAutoCfg
from isaaclab_ov.physics import OvPhysxCfg

from isaaclab_sapg.validation import InputError

_PACKAGE = "'isaaclab[ovphysx]==3.0.0'"


def prepare_physx(physics: Any) -> None:
    """Make sure that ``physics`` can start if it is PhysX, or raise :class:`InputError` with the install command."""
    if not isinstance(physics, OvPhysxCfg | PhysxAutoCfg):
        return
    if find_spec("ovphysx") is None:
        raise InputError(
            f"physics=physx needs an optional package. Run: ./isaaclab.sh -p -m uv pip install {_PACKAGE}"
            f" (in an environment of your own: pip install {_PACKAGE})"
        )
    if not wp.is_cuda_available():
        # Isaac Lab's PhysX assets ask for pinned memory, which only a CUDA driver can give.
        cpu = wp.get_device("cpu")
        cpu.pinned_allocator = cpu.default_allocator
