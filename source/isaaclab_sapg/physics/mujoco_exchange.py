"""Moves joint states and commands between Newton's arrays and MuJoCo Warp's, on the CPU.

Newton's kernels decide for each joint of each world what to do, which on one thread costs a fifth as much as the
physics. A hinge or a slider needs only a copy, so those are copied by column. Other joints go through Newton's kernels.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numba
import numpy as np
import warp as wp
from newton import BodyFlags, Control, JointType, State
from newton._src.solvers.mujoco import kernels
from newton.solvers import SolverMuJoCo

_BY_JOINT = ("joint_type", "joint_q_start", "joint_qd_start", "joint_dof_dim", "joint_child", "joint_X_p", "joint_X_c")


class Columns(NamedTuple):
    """Where the same values are within one world's part of two arrays."""

    newton: np.ndarray
    mujoco: np.ndarray


@numba.njit(cache=True)
def _copy(source: np.ndarray, source_columns: np.ndarray, target: np.ndarray, target_columns: np.ndarray) -> None:
    for world in range(len(source)):
        for i in range(len(source_columns)):
            target[world, target_columns[i]] = source[world, source_columns[i]]


class Exchange:
    """Holds for one state of the model. Build another after changing its bodies or joints."""

    def __init__(self, solver: SolverMuJoCo) -> None:
        model, self._data = solver.model, solver.mjw_data
        self._model, self._bodies = solver.mjw_model, solver.mjc_body_to_newton
        kinds, q_start, qd_start = (
            getattr(model, name).numpy()[: model.joint_count // self._data.nworld].astype(int) for name in _BY_JOINT[:3]
        )
        mj_q_start, mj_qd_start = (x.numpy().astype(int) for x in (solver.mj_q_start, solver.mj_qd_start))
        is_kinematic = model.body_flags.numpy()[self._by_world(model.joint_child)] & BodyFlags.KINEMATIC
        is_plain = np.isin(kinds, (JointType.REVOLUTE, JointType.PRISMATIC)) & (mj_q_start >= 0) & ~is_kinematic.any(0)
        zero_angles = getattr(getattr(model, "mujoco", None), "dof_ref", None)
        if zero_angles is not None:
            is_plain[is_plain] = ~self._by_world(zero_angles)[:, qd_start[is_plain]].any(0)
        self._positions = Columns(q_start[is_plain], mj_q_start[is_plain])
        self._velocities = Columns(qd_start[is_plain], mj_qd_start[is_plain])
        self._other_dofs = np.setdiff1d(np.arange(model.joint_dof_count // self._data.nworld), qd_start[is_plain])
        self._targets = None if JointType.BALL in kinds else _find_targets(solver)

        # With tables that begin at one joint, a launch of one thread for each world converts that joint alone.
        shared = {"body_com": model.body_com, "body_flags": model.body_flags, "dof_ref": zero_angles}
        shared |= {"joints_per_world": len(kinds), "world_mask": None, "qpos": self._data.qpos, "qvel": self._data.qvel}
        tables = {name: getattr(model, name) for name in _BY_JOINT}
        tables |= {"mj_q_start": solver.mj_q_start, "mj_qd_start": solver.mj_qd_start}
        others = np.flatnonzero(~is_plain & (mj_q_start >= 0) & (kinds != JointType.FIXED)).tolist()
        self._is_free = [kinds[joint] == JointType.FREE for joint in others]
        self._others = [shared | {name: table[joint:] for name, table in tables.items()} for joint in others]

    def send_commands(self, control: Control) -> bool:
        """Write the actuators' targets and the joint efforts. Return False if they need more than a copy."""
        if self._targets is None or self._by_world(control.joint_f)[:, self._other_dofs].any():
            return False
        self._data.qfrc_applied.zero_()
        self._send(control.joint_f, self._data.qfrc_applied, self._velocities)
        for targets, columns in zip((control.joint_target_q, control.joint_target_qd), self._targets, strict=True):
            self._send(targets, self._data.ctrl, columns)
        return True

    def send_state(self, state: State) -> None:
        self._send(state.joint_q, self._data.qpos, self._positions)
        self._send(state.joint_qd, self._data.qvel, self._velocities)
        arrays = {"joint_q": state.joint_q, "joint_qd": state.joint_qd}
        self._convert(kernels.convert_warp_coords_to_mj_kernel, self._others, arrays)

    def fetch_state(self, state: State, before: State) -> None:
        """Write the joints' state, but not the bodies'. Kinematic joints keep that of ``before``."""
        self._fetch_joints(state, before, self._data.qpos, self._data.qvel, self._others)

    def fetch_driven_joints(self, state: State, qpos: np.ndarray, qvel: np.ndarray) -> None:
        """Write the state of all joints but the free ones, from other coordinates than MuJoCo's present ones."""
        others = [tables for tables, is_free in zip(self._others, self._is_free, strict=True) if not is_free]
        positions, velocities = (wp.array(x, device="cpu", copy=False) for x in (qpos, qvel))
        self._fetch_joints(state, state, positions, velocities, others)

    def fetch_body_forces(self, state: State) -> None:
        """Write the bodies' accelerations and joint wrenches, where the state has room for them."""
        if state.body_qdd is not None or state.body_parent_f is not None:
            model, data = self._model, self._data
            inputs = [self._bodies, model.body_rootid, model.opt.gravity, data.xipos, data.subtree_com]
            inputs += [data.cacc, data.cvel, data.cfrc_int, state.body_qdd, state.body_parent_f]
            wp.launch(kernels.convert_rigid_forces_from_mj_kernel, self._bodies.shape, inputs, device="cpu")

    def _fetch_joints(
        self, state: State, before: State, qpos: wp.array, qvel: wp.array, others: list[dict[str, Any]]
    ) -> None:
        self._fetch(state.joint_q, qpos, self._positions)
        self._fetch(state.joint_qd, qvel, self._velocities)
        arrays = {"qpos": qpos, "qvel": qvel, "joint_q": state.joint_q, "joint_qd": state.joint_qd}
        arrays |= {"joint_q_in": before.joint_q, "joint_qd_in": before.joint_qd}
        self._convert(kernels.convert_mj_coords_to_warp_kernel, others, arrays)

    def _by_world(self, array: wp.array) -> np.ndarray:
        return array.numpy().reshape(self._data.nworld, -1)

    def _send(self, newton: wp.array, mujoco: wp.array, columns: Columns) -> None:
        _copy(self._by_world(newton), columns.newton, mujoco.numpy(), columns.mujoco)

    def _fetch(self, newton: wp.array, mujoco: wp.array, columns: Columns) -> None:
        _copy(mujoco.numpy(), columns.mujoco, self._by_world(newton), columns.newton)

    def _convert(self, kernel: Any, joints: list[dict[str, Any]], arrays: dict[str, wp.array]) -> None:
        for tables in joints:
            arguments = tables | arrays
            wp.launch(kernel, (self._data.nworld, 1), [arguments[arg.label] for arg in kernel.adj.args], device="cpu")


def _find_targets(solver: SolverMuJoCo) -> tuple[Columns, Columns] | None:
    """Return where the position and the velocity targets go, or None unless every actuator follows a joint's."""
    sources = solver.mjc_actuator_ctrl_source
    if sources is None or (sources.numpy() != SolverMuJoCo.CtrlSource.JOINT_TARGET).any():
        return None
    dofs, coordinates = (
        x.numpy().astype(int) for x in (solver.mjc_actuator_to_newton_idx, solver.mjc_actuator_to_newton_target_q_idx)
    )
    # Newton marks a velocity actuator of degree of freedom i by -(i + 2).
    by_position, by_velocity = np.flatnonzero((dofs >= 0) & (coordinates >= 0)), np.flatnonzero(dofs < -1)
    return Columns(coordinates[by_position], by_position), Columns(-dofs[by_velocity] - 2, by_velocity)
