"""Refuses before the simulator starts what MuJoCo Warp would fail at minutes later, with a traceback."""

from __future__ import annotations

from typing import Any

import torch
import warp as wp
from isaaclab.sensors import ImuCfg, JointWrenchSensorCfg, PvaCfg
from isaaclab_newton.physics import MJWarpSolverCfg

from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.tasks.common.env_cfg import TaskEnvCfg

_RECORD_BYTES = 20
_MAX_RECORDS = 2**31 - 1
"""Warp's deterministic mode keeps a record of each atomic addition that a kernel could make, indexed by an int32."""

_OR_PHYSX = "leave --deterministic out, or use physics=physx."


def check_warp_limits(env_cfg: Any) -> None:
    """Raise :class:`InputError` if MuJoCo Warp cannot run this config on its device."""
    physics, device = env_cfg.sim.physics, env_cfg.sim.device
    solver = getattr(physics, "solver_cfg", None)
    if not isinstance(solver, MJWarpSolverCfg) or solver.use_mujoco_cpu:
        return
    if device != "cpu" and physics.use_cuda_graph and not wp.is_conditional_graph_supported():
        raise InputError(
            "MuJoCo Warp's CUDA graph holds a loop, which needs NVIDIA driver 550 or later. Update the driver, or add"
            " env.sim.physics.use_cuda_graph=false, which is slower."
        )
    if physics.deterministic or physics.deterministic_mode != "not_guaranteed":
        _check_no_force_sensors(env_cfg.scene)
        if device != "cpu":
            check_records_fit(env_cfg, torch.cuda.get_device_properties(device).total_memory)


def _check_no_force_sensors(scene: Any) -> None:
    for name, part in vars(scene).items():
        if isinstance(part, JointWrenchSensorCfg | ImuCfg | PvaCfg):
            raise InputError(
                f"Deterministic MuJoCo skips the stage that feeds the sensor env.scene.{name}. Either {_OR_PHYSX}"
            )


def check_records_fit(env_cfg: Any, card_bytes: int) -> None:
    """Raise :class:`InputError` if the records of deterministic mode cannot fit on a card of this size.

    Only the kernels whose size the config tells are counted, so a run that passes may still run out of memory.
    """
    physics, solver, num_envs = env_cfg.sim.physics, env_cfg.sim.physics.solver_cfg, env_cfg.scene.num_envs
    # Newton gives each thread room for every constraint row, or for a triangle of the mass matrix if that is larger.
    # Each of our tasks has a free body, and at least one joint for each action.
    dofs = env_cfg.action_space + 6 if isinstance(env_cfg, TaskEnvCfg) else 0
    per_thread = max(solver.njmax or 0, dofs * (dofs + 1) // 2)
    threads = [solver.nconmax or 0] * 2  # The narrow phase, and the contacts' constraint rows.
    if (solver.solver, solver.cone) == ("newton", "pyramidal"):
        threads.append(solver.njmax or 0)  # It lists the rows that changed.
    # A CUDA graph keeps the records of all its kernels and substeps at once.
    held = sum(threads) * physics.num_substeps if physics.use_cuda_graph else max(threads)
    size = _RECORD_BYTES * per_thread * held
    records = per_thread * max(threads)
    if size * num_envs > card_bytes:
        need = f"over {size * num_envs / 1e9:,.0f} GB, and the GPU has {card_bytes / 1e9:,.0f}"
    elif records * num_envs > _MAX_RECORDS:
        need = "more records for one kernel than Warp can index"
    else:
        return
    most = min(card_bytes // size, _MAX_RECORDS // records)
    raise InputError(
        f"With {num_envs:,} environments, deterministic MuJoCo Warp needs {need}. Lower --num_envs to well under"
        f" {most:,}, {_OR_PHYSX}"
    )
