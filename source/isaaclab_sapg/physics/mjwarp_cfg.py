"""Solver config of ``physics=newton_mjwarp``."""

from __future__ import annotations

from isaaclab.utils import configclass
from isaaclab_newton.physics import MJWarpSolverCfg

from isaaclab_sapg.core.validation import check_choice, check_range

_CHOICES = {
    "solver": ("newton", "cg"),
    "integrator": ("euler", "rk4", "implicit", "implicitfast"),
    "cone": ("pyramidal", "elliptic"),
}


@configclass
class CheckedMJWarpSolverCfg(MJWarpSolverCfg):
    """Isaac Lab's MuJoCo Warp solver, with collision bounds for each world and a record of buffer overflows."""

    class_type: str = "isaaclab_sapg.physics.mjwarp:NewtonCheckedMJWarpManager"

    integrator: str = "implicitfast"
    """Integrates joint damping implicitly, which stiff position servos need."""

    nccdmax: int | None = None
    """Room for pairs of boxes that touch, or for boxes over a height field, per world and pooled like ``nconmax``.

    Each costs 3 to 5 KB. By default there are ``nconmax``.
    """

    def validate_config(self) -> None:
        for key in ("njmax", "nconmax", "nccdmax", "iterations", "ls_iterations"):
            if getattr(self, key) is not None:
                check_range(f"env.sim.physics.solver_cfg.{key}", getattr(self, key), least=1)
        for key, choices in _CHOICES.items():
            check_choice(f"env.sim.physics.solver_cfg.{key}", getattr(self, key), choices)
