"""``physics=mujoco_cpu``: Newton's MuJoCo solver, with native MuJoCo doing the stepping."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import trimesh
import warp as wp
from isaaclab.utils import replace
from newton import Contacts, Control, GeoType, Model, ModelFlags, ShapeFlags, State, eval_fk
from newton.solvers import SolverMuJoCo

from isaaclab_sapg.validation import InputError

from .mjwarp import MendedMuJoCoSolver, NewtonCheckedMJWarpManager
from .mujoco_cpu_cfg import MuJoCoCpuSolverCfg
from .mujoco_exchange import Exchange
from .mujoco_stepper import NativeStepper


class NativeMuJoCoSolver(MendedMuJoCoSolver):
    """Converts and updates the model as Newton does. The step differs, and how the state gets there and back."""

    stepper: NativeStepper | None = None
    """None while Newton builds the solver, and if the scene turns out to need MuJoCo Warp."""

    exchange: Exchange | None = None
    """Without one, Newton's own kernels move the state."""

    def step_natively(self, num_threads: int) -> None:
        self.stepper = NativeStepper(self.mj_model, self.mjw_model, self.mjw_data, num_threads)
        self.exchange = Exchange(self)
        shares = np.array_split(np.arange(self.model.articulation_count), self.stepper.num_threads)
        self._articulations = [wp.array(share, dtype=int, device="cpu") for share in shares]

    def notify_model_changed(self, flags: int) -> None:
        super().notify_model_changed(flags)
        if self.stepper is not None:
            self.stepper.model_changed = True
        if self.exchange is not None and flags & (ModelFlags.BODY_PROPERTIES | ModelFlags.JOINT_DOF_PROPERTIES):
            self.exchange = Exchange(self)

    def update_contacts(self, contacts: Contacts, state: State | None = None) -> None:
        if self.stepper is not None:
            self.stepper.publish_contacts()
        super().update_contacts(contacts, state)

    def _mujoco_warp_step(self) -> None:
        if self.stepper is None:
            super()._mujoco_warp_step()
        else:
            self.stepper.step(record_contacts=NewtonMuJoCoCpuManager._report_contacts)

    def _apply_mjc_control(self, model: Model, state: State, control: Control | None, mj_data: Any) -> None:
        is_sent = self.exchange is not None and control is not None and self.exchange.send_commands(control)
        super()._apply_mjc_control(model, state, None if is_sent else control, mj_data)  # Still sends the body forces.

    def _update_mjc_data(self, mj_data: Any, model: Model, state: State | None = None, world_mask: Any = None) -> None:
        if self.exchange is None or state is None or world_mask is not None:
            super()._update_mjc_data(mj_data, model, state, world_mask)
        else:
            self.exchange.send_state(state)

    def _update_newton_state(self, model: Model, state: State, mj_data: Any, state_prev: State) -> None:
        forces = state.body_qdd, state.body_parent_f, getattr(getattr(state, "mujoco", None), "qfrc_actuator", None)
        if self.stepper is None or self.exchange is None or any(array is not None for array in forces):
            super()._update_newton_state(model, state, mj_data, state_prev)
            return
        self.exchange.fetch_state(state, state_prev)
        self.stepper.on_every_thread(
            lambda thread: eval_fk(model, state.joint_q, state.joint_qd, state, indices=self._articulations[thread])
        )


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
            solver.step_natively(solver_cfg.num_threads or _available_cores())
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
