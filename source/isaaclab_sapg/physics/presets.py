"""The backends that every task offers."""

from __future__ import annotations

from typing import Any

from isaaclab.physics import PhysxAutoCfg
from isaaclab_newton.physics import NewtonCfg, NewtonShapeCfg
from isaaclab_ov.physics import OvPhysxCfg
from isaaclab_physx.physics import PhysxCfg
from isaaclab_tasks.utils import preset

from isaaclab_sapg.core.devices import HAS_GPU

from .mjwarp_cfg import CheckedMJWarpSolverCfg
from .mujoco_cpu_cfg import on_native_mujoco


def physics_presets(
    nconmax: int | None,
    njmax: int | None,
    nccdmax: int | None = 8,
    num_substeps: int = 1,
    mu: float = 1.0,
    **solver_settings: Any,
) -> Any:
    """Return the value for ``sim.physics``. The arguments are for MuJoCo.

    The counts size its buffers, per world. It divides each physics step into ``num_substeps``. ``mu`` is the
    friction of shapes that have no material.
    """
    solver = CheckedMJWarpSolverCfg(nconmax=nconmax, njmax=njmax, nccdmax=nccdmax, **solver_settings)
    mjwarp = NewtonCfg(solver_cfg=solver, num_substeps=num_substeps, default_shape_cfg=NewtonShapeCfg(gap=0.0, mu=mu))
    isaacsim_physx, ovphysx = PhysxCfg(bounce_threshold_velocity=0.2), OvPhysxCfg()
    return preset(
        default=mjwarp if HAS_GPU else on_native_mujoco(mjwarp, fall_back=True),
        newton_mjwarp=mjwarp,
        mujoco_cpu=on_native_mujoco(mjwarp, fall_back=False),
        physx=PhysxAutoCfg(isaacsim_physx=isaacsim_physx, ovphysx=ovphysx),
        isaacsim_physx=isaacsim_physx,
        ovphysx=ovphysx,
    )


def speed_limited(damping: float, torque: float, speed: float, mujoco_damping: float | None = None) -> dict[str, Any]:
    """Return an actuator's damping and limits. MuJoCo has no speed limit, so passive damping stands in for it.

    The passive share takes the whole torque at the limit. Below that, the joint's total damping is unchanged, or
    ``mujoco_damping`` if that is given.
    """
    passive = torque / speed
    return {
        "damping": by_engine((mujoco_damping or damping) - passive, damping),
        "viscous_friction": by_engine(passive, None),
        "joint_effort_limit": torque,
        "joint_velocity_limit": speed,
    }


def joint_friction(original: float | dict[str, float]) -> Any:
    """Return a servo joint's friction: the original's on PhysX, and none on MuJoCo.

    Against the original gains it holds a joint back by 0.004 rad at most. On MuJoCo it would be a constraint that is
    always active, and take up to a third of the step.
    """
    return by_engine(0.0, original)


def by_engine(mujoco: Any, physx: Any) -> Any:
    """Return a config value that the two engines spell differently."""
    return preset(default=mujoco, physx=physx, isaacsim_physx=physx, ovphysx=physx)
