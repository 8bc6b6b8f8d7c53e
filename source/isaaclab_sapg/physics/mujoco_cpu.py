"""``physics=mujoco_cpu``: Newton's MuJoCo solver, with native MuJoCo doing the stepping."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import trimesh
import warp as wp
from isaaclab.physics import PhysicsManager
from isaaclab.utils import replace
from newton import BodyFlags, Contacts, Control, GeoType, Model, ModelFlags, ShapeFlags, State, eval_fk
from newton.solvers import SolverMuJoCo

from isaaclab_sapg.core.log import logger

from .mjwarp import NewtonCheckedMJWarpManager, PatchedMuJoCoSolver
from .mujoco_cpu_cfg import MuJoCoCpuSolverCfg, unsupported
from .mujoco_exchange import Exchange
from .mujoco_kernel import BodyStates, Steps
from .mujoco_stepper import NativeStepper


class NativeMuJoCoSolver(PatchedMuJoCoSolver):
    """Converts and updates the model as Newton does. The step differs, and how the state gets there and back."""

    stepper: NativeStepper | None = None
    """None while Newton builds the solver, and if the scene turns out to need MuJoCo Warp."""

    exchange: Exchange | None = None
    """Without one, Newton's own kernels move the state."""

    def step_natively(self, num_threads: int) -> None:
        self.stepper = NativeStepper(self.mj_model, self.mjw_model, self.mjw_data, num_threads)
        self._read_bodies_and_joints()

    def step(self, state_in: State, state_out: State, control: Control, contacts: Contacts | None, dt: float) -> None:
        self.advance(state_in, state_out, control, contacts, dt, Steps())

    def advance(
        self,
        state_in: State,
        state_out: State,
        control: Control,
        contacts: Contacts | None,
        dt: float,
        steps: Steps,
        on_recorded: Callable[[], None] | None = None,
    ) -> None:
        """Take several steps of ``dt`` under one control. ``on_recorded`` is called with the joints as recorded."""
        self._request = state_out, steps, on_recorded
        super().step(state_in, state_out, control, contacts, dt)
        self._step += steps.total - 1

    def notify_model_changed(self, flags: int) -> None:
        super().notify_model_changed(flags)
        if self.stepper is not None:
            self.stepper.model_changed = True
        if self.exchange is not None and flags & (ModelFlags.BODY_PROPERTIES | ModelFlags.JOINT_DOF_PROPERTIES):
            self._read_bodies_and_joints()

    def update_contacts(self, contacts: Contacts, state: State | None = None) -> None:
        if self.stepper is not None:
            self.stepper.publish_contacts()
        super().update_contacts(contacts, state)

    def _read_bodies_and_joints(self) -> None:
        self.exchange, rows = Exchange(self), self.mjc_body_to_newton.numpy()
        # Newton's pose of a kinematic body is the truth, and MuJoCo's only follows it.
        is_kinematic = (self.model.body_flags.numpy() & BodyFlags.KINEMATIC) != 0
        self._body_rows = np.where(is_kinematic[rows], -1, rows)
        owners = np.unique(self.model.joint_articulation.numpy()[is_kinematic[self.model.joint_child.numpy()]])
        self._kinematic_articulations = wp.array(owners[owners >= 0], dtype=int, device="cpu")

    def _mujoco_warp_step(self) -> None:
        if self.stepper is None:
            super()._mujoco_warp_step()
            return
        state, steps, on_recorded = self._request
        bodies = BodyStates(self._body_rows, state.body_q.numpy(), state.body_qd.numpy())
        self.stepper.step(steps, bodies, record_contacts=NewtonMuJoCoCpuManager._report_contacts)
        if on_recorded is not None and self.exchange is not None:
            self.exchange.fetch_driven_joints(state, *self.stepper.state_before)
            on_recorded()

    def _apply_mjc_control(self, model: Model, state: State, control: Control | None, mj_data: Any) -> None:
        is_sent = self.exchange is not None and control is not None and self.exchange.send_commands(control)
        super()._apply_mjc_control(model, state, None if is_sent else control, mj_data)  # Still sends the body forces.

    def _update_mjc_data(self, mj_data: Any, model: Model, state: State | None = None, world_mask: Any = None) -> None:
        if self.exchange is None or state is None or world_mask is not None:
            super()._update_mjc_data(mj_data, model, state, world_mask)
        else:
            self.exchange.send_state(state)

    def _update_newton_state(self, model: Model, state: State, mj_data: Any, state_prev: State) -> None:
        wants_efforts = getattr(getattr(state, "mujoco", None), "qfrc_actuator", None) is not None
        if self.exchange is None or wants_efforts or state is not state_prev:
            super()._update_newton_state(model, state, mj_data, state_prev)
        else:  # The stepper has written the bodies' poses and velocities.
            self.exchange.fetch_state(state, state_prev)
            self.exchange.fetch_body_forces(state)
            if self._kinematic_articulations.size:
                eval_fk(model, state.joint_q, state.joint_qd, state, indices=self._kinematic_articulations)


class NewtonMuJoCoCpuManager(NewtonCheckedMJWarpManager):
    """Runs :class:`NativeMuJoCoSolver`, or refuses a scene that it would simulate wrongly."""

    solver_class = NativeMuJoCoSolver

    _fold: tuple[int, Callable[[], None] | None] = 1, None

    @classmethod
    def fold_next_step(cls, count: int, before_last: Callable[[], None]) -> bool:
        """Make the next :meth:`step` take ``count`` physics steps under one command, if it can. Return whether it will.

        ``before_last`` is called while the joints show their state from the start of the last of those steps.
        """
        can_fold = count > 1 and cls._folds_substeps() and cls._adapter is None and not cls.handles_decimation()
        cls._fold = (count, before_last) if can_fold else (1, None)
        return can_fold

    @classmethod
    def _folds_substeps(cls) -> bool:
        """Return whether nothing needs the state between two of MuJoCo's steps."""
        solver = cls._solver
        is_in_phase = cls._num_substeps % (solver.update_data_interval or 1) == 0
        return solver.exchange is not None and is_in_phase and not cls._state_force_callbacks

    @classmethod
    def _run_solver_substeps(cls, contacts: Contacts | None) -> None:
        if not cls._folds_substeps():
            super()._run_solver_substeps(contacts)
            return
        (count, before_last), cls._fold = cls._fold, (1, None)
        state, substeps = cls.backend.state_0, cls._num_substeps

        def on_recorded() -> None:
            for callback in cls._post_step_callbacks:  # They put the joints into the user's order.
                callback()
            if before_last is not None:
                before_last()

        steps = Steps(count * substeps, (count - 1) * substeps)
        cls._apply_staged_body_forces(state)
        cls._solver.advance(
            state, state, cls.backend.control, contacts, cls._solver_dt, steps, on_recorded if before_last else None
        )
        state.clear_forces()
        PhysicsManager._sim_time += (count - 1) * substeps * cls._solver_dt

    @classmethod
    def _eval_fk_impl(cls, world_reset_mask: wp.array | None, fk_mask: wp.array | None) -> None:
        if fk_mask is None or not fk_mask.device.is_cpu or fk_mask.numpy().any():
            super()._eval_fk_impl(world_reset_mask, fk_mask)

    @classmethod
    def _reset_solver_internals(cls, world_mask: wp.array | None) -> None:
        if world_mask is not None and (not world_mask.device.is_cpu or world_mask.numpy().any()):
            super()._reset_solver_internals(world_mask)

    @classmethod
    def _build_solver(cls, model: Model, solver_cfg: MuJoCoCpuSolverCfg) -> None:
        mesh = _concave_collider(model) if solver_cfg.use_mujoco_contacts else None
        obstacle = solver_cfg.obstacle(str(model.device))
        if mesh is not None:
            obstacle = f"the concave mesh {mesh}, which MuJoCo would treat as its convex hull"
            solver_cfg = replace(solver_cfg, use_mujoco_contacts=False)
        if obstacle and not solver_cfg.fall_back:
            raise unsupported(obstacle)
        super()._build_solver(model, solver_cfg)
        solver = cls._solver
        obstacle = obstacle or _solver_obstacle(solver)
        if obstacle is None:
            solver.step_natively(solver_cfg.num_threads or _available_cores())
        elif solver_cfg.fall_back:
            logger.info(f"Using physics=newton_mjwarp, because mujoco_cpu cannot simulate {obstacle}.")
        else:
            raise unsupported(obstacle)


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
