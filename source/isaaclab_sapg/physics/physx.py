"""What ``physics=physx`` needs: buffers that fit the number of environments, and a start without Isaac Sim."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

import warp as wp
from isaaclab.physics import PhysxAutoCfg
from isaaclab_ov.physics import OvPhysxCfg
from isaaclab_physx.physics import PhysxCfg

from isaaclab_sapg.core.validation import InputError

_PACKAGE = "'isaaclab[ovphysx]==3.0.0'"

_ROOM_PER_ENV = {
    "gpu_max_rigid_contact_count": 512,
    "gpu_max_rigid_patch_count": 256,
    "gpu_found_lost_pairs_capacity": 2048,
    "gpu_found_lost_aggregate_pairs_capacity": 2048,
    "gpu_total_aggregate_pairs_capacity": 128,
    "gpu_collision_stack_size": 8192,
}
"""On a GPU, PhysX drops the contacts that do not fit into these buffers."""


def size_buffers(physics: Any, num_envs: int) -> None:
    """Enlarge each of PhysX's buffers that still has its default size, if that is too small."""
    engines = (physics.isaacsim_physx, physics.ovphysx) if isinstance(physics, PhysxAutoCfg) else (physics,)
    for cfg in engines:
        if isinstance(cfg, PhysxCfg | OvPhysxCfg):
            defaults = type(cfg)()
            for key, room in _ROOM_PER_ENV.items():
                if (size := getattr(cfg, key)) == getattr(defaults, key):
                    setattr(cfg, key, max(size, room * num_envs))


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
