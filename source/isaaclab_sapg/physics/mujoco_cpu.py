"""``physics=mujoco_cpu``: Newton's MuJoCo solver, with native MuJoCo doing the stepping."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import trimesh
from isaaclab.utils import replace
from newton import Contacts, GeoType, Model, ShapeFlags, State
from newton.solvers import SolverMuJoCo

from isaaclab_sapg.validation import InputError

from .mjwarp import MendedMuJoCoSolver, NewtonCheckedMJWarpManager
from .mujoco_cpu_cfg import MuJoCoCpuSolverCfg
from .mujoco_stepper import NativeStepper


class NativeMuJoCoSolver(MendedMuJoCoSolver):
    """Converts and updates the model as Newton does. Only the step itself differs."""

    stepper: NativeStepper | None = None
    """None while Newton builds the solver, and if the scene turns out to need MuJoCo Warp."""

    def notify_model_changed(self, flags: int) -> None:
        super().notify_model_changed(flags)
        if self.stepper is not None:
            self.stepper.model_changed = True

    def update_contacts(self, contacts: Contacts, state: State | None = None) -> None:
        if self.stepper is not None:
            self.stepper.publish_contacts()
        super().update_contacts(contacts, state)

    def _mujoco_warp_step(self) -> None:
        if self.stepper is None:
            super()._mujoco_warp_step()
        else:
            self.stepper.step(record_contacts=NewtonMuJoCoCpuManager._report_contacts)


class NewtonMuJoCoCpuManager(NewtonCheckedMJWarpManager):
    """Runs :class:`NativeMuJoCoSolver`, or refuses a scene that it would simulate wrongly."""

    solver_class = NativeMuJoCoSolver

    @classmethod
    def _build_solver(cls, model: Model, solver_cfg: MuJoCoCpuSolverCfg) -> None:
        mesh = _concave_collider(model) if solver_cfg.use_mujoco_contacts else None
        obstacle = solver_cfg.obstacle(str(model.device))
        if mesh is not None:
            obstacle = f"the concave mesh {mesh}, which MuJoCo would treat as its convex hull"
            solver_cfg = replace(solver_cfg, use_mujoco_contacts=False)
        if obstacle and not solver_cfg.fall_back:
            raise InputError(solver_cfg.refusal(obstacle))
        super()._build_solver(model, solver_cfg)
        solver = cls._solver
        obstacle = obstacle or _solver_obstacle(solver)
        if obstacle is None:
            threads = solver_cfg.num_threads or _available_cores()
            solver.stepper = NativeStepper(solver.mj_model, solver.mjw_model, solver.mjw_data, threads)
        elif solver_cfg.fall_back:
            print(f"[INFO] Using physics=newton_mjwarp, because mujoco_cpu cannot simulate {obstacle}.")
        else:
            raise InputError(solver_cfg.refusal(obstacle))


def _available_cores() -> int:
    """Return this process's share of the cores, which torchrun's ranks on one machine divide among themselves."""
    return max(len(os.sched_getaffinity(0)) // int(os.getenv("LOCAL_WORLD_SIZE", "1")), 1)


def _concave_collider(model: Model) -> str | None:
    collides = (model.shape_flags.numpy() & ShapeFlags.COLLIDE_SHAPES) != 0
    meshes: dict[int, Any] = {}
    for shape in np.flatnonzero(collides & (model.shape_type.numpy() == GeoType.MESH)):
        meshes.setdefault(id(model.shape_source[shape]), shape)
    for shape in meshes.values():
        source = model.shape_source[shape]
        if not trimesh.Trimesh(source.vertices, np.reshape(source.indices, (-1, 3))).is_convex:
            return model.shape_label[shape]
    return None


def _solver_obstacle(solver: SolverMuJoCo) -> str | None:
    """Return what the converted model needs that the stepper does not carry from world to world."""
    model = solver.mj_model
    features = {
        "sleeping bodies": solver.enable_sleeping,
        "equality constraints that are switched off": not solver.mjw_data.eq_active.numpy().all(),
        "MuJoCo plugins or flexes": model.nplugin or model.nflex,
        "delayed actuators": model.nhistory,
    }
    return next((name for name, present in features.items() if present), None)
