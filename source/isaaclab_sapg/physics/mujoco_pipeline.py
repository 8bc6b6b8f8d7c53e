"""One world's step through native MuJoCo. It gives what ``mj_step`` gives, and leaves out work that changes nothing."""

from __future__ import annotations

from typing import NamedTuple

import mujoco
import numba
import numpy as np

from .mujoco_broad_phase import BroadPhase, mask_distant_bodies, unmask_bodies
from .mujoco_structs import function
from .vectors import along, cross, row

_step, _check_positions, _check_velocities, _check_accelerations = map(
    function, ("mj_step", "mj_checkPos", "mj_checkVel", "mj_checkAcc")
)
_all_kinematics, _make_inertia, _factor_inertia, _collide = map(
    function, ("mj_fwdKinematics", "mj_makeM", "mj_factorM", "mj_collision")
)
_make_constraints, _project_constraints, _transmission, _euler, _implicit = map(
    function, ("mj_makeConstraint", "mj_projectConstraint", "mj_transmission", "mj_Euler", "mj_implicit")
)
_kinematics, _com_positions, _com_velocities, _body_forces = map(
    function, ("mj_kinematics", "mj_comPos", "mj_comVel", "mj_rnePostConstraint")
)
_forward_after = function("mj_forwardSkip", numba.intc, numba.intc)

_POSITION_STAGE = int(mujoco.mjtStage.mjSTAGE_POS)
_EULER, _RK4 = int(mujoco.mjtIntegrator.mjINT_EULER), int(mujoco.mjtIntegrator.mjINT_RK4)
_NO_GRAVITY = int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)


class Bodies(NamedTuple):
    """The arrays that have MuJoCo's names are views into one model and its data."""

    disableflags: np.ndarray
    gravity: np.ndarray
    own_forces: np.ndarray
    """Room for ``xfrc_applied`` without the weights."""
    body_mass: np.ndarray
    body_gravcomp: np.ndarray
    body_rootid: np.ndarray
    xfrc_applied: np.ndarray
    xpos: np.ndarray
    xquat: np.ndarray
    xipos: np.ndarray
    subtree_com: np.ndarray
    cvel: np.ndarray


@numba.njit
def step(model: int, data: int, integrator: int, phase: BroadPhase) -> None:
    """Run the stages of ``mj_step``, with the bodies that touch nothing hidden from the search for contacts."""
    if integrator == _RK4:  # It searches for contacts at three more poses.
        _step(model, data)
        return
    _check_positions(model, data)
    _check_velocities(model, data)
    _all_kinematics(model, data)
    _make_inertia(model, data)
    _factor_inertia(model, data)
    mask_distant_bodies(phase)
    _collide(model, data)
    unmask_bodies(phase)
    _make_constraints(model, data)
    _project_constraints(model, data)
    _transmission(model, data)
    _forward_after(model, data, _POSITION_STAGE, True)
    _check_accelerations(model, data)
    if integrator == _EULER:
        _euler(model, data)
    else:
        _implicit(model, data)


@numba.njit
def replace_gravity(bodies: Bodies) -> None:
    """Switch gravity off, and apply each body's weight as a force.

    MuJoCo compensates gravity with a Jacobian for each link. This way a weightless link costs nothing.
    """
    bodies.disableflags[0] |= _NO_GRAVITY
    for body in range(1, len(bodies.body_mass)):
        mass = bodies.body_mass[body] * (1 - bodies.body_gravcomp[body])
        for axis in range(3):
            bodies.own_forces[body, axis] = bodies.xfrc_applied[body, axis]
            bodies.xfrc_applied[body, axis] += mass * bodies.gravity[axis]


@numba.njit
def restore_gravity(bodies: Bodies) -> None:
    """Undo :func:`replace_gravity`."""
    bodies.disableflags[0] &= ~_NO_GRAVITY
    for body in range(1, len(bodies.body_mass)):
        for axis in range(3):
            bodies.xfrc_applied[body, axis] = bodies.own_forces[body, axis]


@numba.njit
def compute_body_forces(model: int, data: int, qvel: np.ndarray, qvel_before: np.ndarray) -> None:
    """Compute the bodies' accelerations and joint wrenches in the last step, which began at ``qvel_before``."""
    for i in range(len(qvel)):
        qvel[i], qvel_before[i] = qvel_before[i], qvel[i]
    _body_forces(model, data)
    for i in range(len(qvel)):
        qvel[i], qvel_before[i] = qvel_before[i], qvel[i]


@numba.njit
def write_body_states(
    model: int, data: int, bodies: Bodies, rows: np.ndarray, poses: np.ndarray, velocities: np.ndarray
) -> None:
    """Write each body's pose and the velocity of its centre of mass as Newton has them, unless its row is negative."""
    _kinematics(model, data)
    _com_positions(model, data)
    _com_velocities(model, data)
    for body, target in enumerate(rows):
        if target >= 0:
            spin = row(bodies.cvel, body)
            lever = along(row(bodies.xipos, body), row(bodies.subtree_com, bodies.body_rootid[body]), -1.0)
            for i, value in enumerate(row(bodies.xpos, body) + row(bodies.xquat, body, 1) + (bodies.xquat[body, 0],)):
                poses[target, i] = value
            for i, value in enumerate(along(row(bodies.cvel, body, 3), cross(spin, lever), 1.0) + spin):
                velocities[target, i] = value
