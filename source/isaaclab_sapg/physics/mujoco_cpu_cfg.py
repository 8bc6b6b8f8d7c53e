"""Solver config of ``physics=mujoco_cpu``."""

from __future__ import annotations

from isaaclab.utils import configclass, replace
from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg

from isaaclab_sapg.core.validation import InputError, check_range

from .mjwarp_cfg import CheckedMJWarpSolverCfg


@configclass
class MuJoCoCpuSolverCfg(CheckedMJWarpSolverCfg):
    """The model and settings of MuJoCo Warp, stepped by native MuJoCo on all cores."""

    class_type: str = "isaaclab_sapg.physics.mujoco_cpu:NewtonMuJoCoCpuManager"

    num_threads: int | None = None
    """By default, one for each core that the process may use."""

    fall_back: bool = False
    """Whether a scene that native MuJoCo cannot simulate runs on MuJoCo Warp, instead of being refused."""

    def obstacle(self, device: str) -> str | None:
        """Return what rules this backend out, as far as the config tells."""
        if device != "cpu":
            return f"a scene on {device}"
        if not self.use_mujoco_contacts:
            return "contacts from Newton's collision pipeline (use_mujoco_contacts=False), as on mesh terrain"
        return "a scene with use_mujoco_cpu=True, Newton's one-world mode" if self.use_mujoco_cpu else None

    def validate_config(self) -> None:
        super().validate_config()
        if self.nccdmax is not None:
            raise InputError(
                "env.sim.physics.solver_cfg.nccdmax has no effect without physics=newton_mjwarp. Remove it."
            )
        if self.num_threads is not None:
            check_range("env.sim.physics.solver_cfg.num_threads", self.num_threads, least=1)


def on_native_mujoco(physics: NewtonCfg, fall_back: bool) -> NewtonCfg:
    """Return the ``mujoco_cpu`` twin of a MuJoCo Warp physics config."""
    settings = {name: getattr(physics.solver_cfg, name) for name in vars(MJWarpSolverCfg()) if name != "class_type"}
    return replace(physics, class_type=None, solver_cfg=MuJoCoCpuSolverCfg(**settings, fall_back=fall_back))


def unsupported(obstacle: str) -> InputError:
    return InputError(f"physics=mujoco_cpu cannot simulate {obstacle}. Use physics=newton_mjwarp.")
