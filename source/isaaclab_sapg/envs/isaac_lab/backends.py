"""Offers ``physics=mujoco_cpu`` on every task that runs on MuJoCo Warp, whether or not the task declares it."""

from __future__ import annotations

from typing import Any

from isaaclab_newton.physics import MJWarpSolverCfg

from isaaclab_sapg.config.experiment import NATIVE_PRESET
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.physics.mjwarp_cfg import CheckedMJWarpSolverCfg
from isaaclab_sapg.physics.mujoco_cpu_cfg import MuJoCoCpuSolverCfg, on_native_mujoco, unsupported

WARP_PRESET = "newton_mjwarp"


def with_stock_names(overrides: list[str], groups: dict[str, dict[str, Any]]) -> list[str]:
    """Where the task has no ``mujoco_cpu`` preset, select its ``newton_mjwarp`` one instead, to be converted."""
    names = {name for choices in groups.values() for name in choices}
    if NATIVE_PRESET in names:
        return overrides
    stand_in = [f"physics={WARP_PRESET}"] if WARP_PRESET in names else []
    return [word for given in overrides for word in (stand_in if given == f"physics={NATIVE_PRESET}" else [given])]


def use_native_mujoco(env_cfg: Any, asked: bool) -> None:
    """Move a MuJoCo Warp config to ``mujoco_cpu``. Unless the user ``asked``, the scene may still move it back."""
    solver = type(getattr(env_cfg.sim.physics, "solver_cfg", None))
    if solver in (MJWarpSolverCfg, CheckedMJWarpSolverCfg):
        env_cfg.sim.physics = on_native_mujoco(env_cfg.sim.physics, fall_back=not asked)
    elif asked and solver is not MuJoCoCpuSolverCfg:
        raise InputError(
            f"physics={NATIVE_PRESET} needs a task that runs on {WARP_PRESET}. Use the task's own physics."
        )


def check_native_mujoco(env_cfg: Any) -> None:
    """Refuse before the simulator starts what the config already rules out."""
    solver = getattr(env_cfg.sim.physics, "solver_cfg", None)
    if isinstance(solver, MuJoCoCpuSolverCfg) and not solver.fall_back and (why := solver.obstacle(env_cfg.sim.device)):
        raise unsupported(why)
