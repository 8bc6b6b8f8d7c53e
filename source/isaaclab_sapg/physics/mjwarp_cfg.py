"""Solver config of ``physics=newton_mjwarp``."""

from __future__ import annotations

from isaaclab.utils import configclass
from isaaclab_newton.physics import MJWarpSolverCfg


@configclass
class CheckedMJWarpSolverCfg(MJWarpSolverCfg):
    """Isaac Lab's MuJoCo Warp solver, with collision bounds for each world and a record of buffer overflows."""

    class_type: str = "isaaclab_sapg.physics.mjwarp:NewtonCheckedMJWarpManager"

    integrator: str = "implicitfast"
    """Integrates joint damping implicitly, which stiff position servos need."""
