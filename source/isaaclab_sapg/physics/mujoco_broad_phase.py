"""Finds the bodies that may touch something, so that MuJoCo looks for contacts among those alone.

MuJoCo's own broad phase sorts all bodies in every step, and the links of a hand are so close together that it rules
out few pairs. Here each geom is enclosed in a box with round edges, and a pair is ruled out if an axis separates the
two boxes. That never rules out a pair that touches, so the contacts stay the same.
"""

from __future__ import annotations

import math
from itertools import combinations
from typing import NamedTuple

import mujoco
import numba
import numpy as np

from .vectors import Vector, along, dot, row

_PLANE, _CAPSULE, _BOX = (int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("PLANE", "CAPSULE", "BOX"))


class BroadPhase(NamedTuple):
    """The arrays that have MuJoCo's names are views into one model and its data."""

    pairs: np.ndarray
    """``[P, 2]``: the geoms that are allowed to collide. A plane comes first in its pair."""
    masks: np.ndarray
    """``[2, bodies]``: each body's own ``contype`` and ``conaffinity``."""
    bounds: np.ndarray
    """``[geoms, 5]``: the half sides of the enclosing box, the radius of its edges, and that of a sphere around it."""
    is_near: np.ndarray
    body_contype: np.ndarray
    body_conaffinity: np.ndarray
    geom_bodyid: np.ndarray
    geom_type: np.ndarray
    geom_size: np.ndarray
    geom_rbound: np.ndarray
    geom_margin: np.ndarray
    geom_gap: np.ndarray
    geom_xpos: np.ndarray
    geom_xmat: np.ndarray


def broad_phase(model: mujoco.MjModel, data: mujoco.MjData) -> BroadPhase:
    """Return the broad phase of this model and data, which must outlive it."""
    pairs = [pair for pair in combinations(range(model.ngeom), 2) if _may_collide(model, *pair)]
    return BroadPhase(
        np.array([sorted(pair, key=lambda geom: model.geom_type[geom]) for pair in pairs], np.uint32).reshape(-1, 2),
        np.stack((model.body_contype, model.body_conaffinity)),
        np.zeros((model.ngeom, 5)),
        np.zeros(model.nbody, bool),
        *(getattr(model if hasattr(model, name) else data, name) for name in BroadPhase._fields[4:]),
    )


def _may_collide(model: mujoco.MjModel, a: int, b: int) -> bool:
    """Apply MuJoCo's filters: the geoms' masks, the excluded bodies, and bodies that are welded or parent and child."""
    first, second = sorted(model.geom_bodyid[[a, b]].tolist())
    welds = model.body_weldid[[first, second]]
    parents = model.body_weldid[model.body_parentid[welds]]
    filters_parents = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT
    return bool(
        (model.geom_contype[[a, b]] & model.geom_conaffinity[[b, a]]).any()
        and (first << 16) + second not in model.exclude_signature
        and welds[0] != welds[1]
        and not (filters_parents and welds.all() and (parents == welds[::-1]).any())
    )


@numba.njit
def enclose_geoms(phase: BroadPhase) -> None:
    """Compute the bounds from the model's present sizes. A geom that is no box or capsule counts as a sphere."""
    for geom in range(len(phase.bounds)):
        kind, size, margin = phase.geom_type[geom], phase.geom_size, phase.geom_margin[geom] + phase.geom_gap[geom]
        x, y, z, radius = 0.0, 0.0, 0.0, phase.geom_rbound[geom]
        if kind == _BOX:
            x, y, z, radius = size[geom, 0], size[geom, 1], size[geom, 2], 0.0
        elif kind == _CAPSULE:
            z, radius = size[geom, 1], size[geom, 0]
        for index, value in enumerate((x, y, z, radius + margin, phase.geom_rbound[geom] + margin)):
            phase.bounds[geom, index] = value


@numba.njit(fastmath=True, error_model="numpy")
def mask_distant_bodies(phase: BroadPhase) -> None:
    """Switch collisions off for every body that is clear of all others at the geoms' present poses."""
    pairs, bounds, is_near, bodies = phase.pairs, phase.bounds, phase.is_near, phase.geom_bodyid
    positions, rotations, kinds = phase.geom_xpos, phase.geom_xmat, phase.geom_type
    is_near[:] = False
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        offset = along(row(positions, b), row(positions, a), -1.0)
        reach = bounds[a, 4] + bounds[b, 4]
        if kinds[a] == _PLANE:
            is_clear = dot(offset, (rotations[a, 2], rotations[a, 5], rotations[a, 8])) > reach
        else:
            is_clear = dot(offset, offset) > reach * reach or _are_separated(bounds, rotations, a, b, offset)
        if not is_clear:
            is_near[bodies[a]] = is_near[bodies[b]] = True
    for body in range(len(is_near)):
        phase.body_contype[body] = phase.masks[0, body] * is_near[body]
        phase.body_conaffinity[body] = phase.masks[1, body] * is_near[body]


@numba.njit
def unmask_bodies(phase: BroadPhase) -> None:
    """Undo :func:`mask_distant_bodies`."""
    for body in range(len(phase.is_near)):
        phase.body_contype[body], phase.body_conaffinity[body] = phase.masks[0, body], phase.masks[1, body]


@numba.njit(inline="always")
def _are_separated(bounds: np.ndarray, rotations: np.ndarray, a: int, b: int, offset: Vector) -> bool:
    """Test one axis: that between two close points of the boxes. ``offset`` leads from a's centre to b's."""
    axes_a, axes_b = _axes(rotations, a), _axes(rotations, b)
    sides_a, sides_b = row(bounds, a), row(bounds, b)
    in_a = _nearest(axes_a, sides_a, offset)
    in_b = along(offset, _nearest(axes_b, sides_b, along(in_a, offset, -1.0)), 1.0)
    axis = along(in_b, _nearest(axes_a, sides_a, in_b), -1.0)
    gap = dot(axis, offset) - _extent(axes_a, sides_a, axis) - _extent(axes_b, sides_b, axis)
    return gap > (bounds[a, 3] + bounds[b, 3]) * math.sqrt(dot(axis, axis)) + 1e-12


@numba.njit(inline="always")
def _axes(rotations: np.ndarray, geom: int) -> tuple[Vector, Vector, Vector]:
    return (
        (rotations[geom, 0], rotations[geom, 3], rotations[geom, 6]),
        (rotations[geom, 1], rotations[geom, 4], rotations[geom, 7]),
        (rotations[geom, 2], rotations[geom, 5], rotations[geom, 8]),
    )


@numba.njit(fastmath=True)
def _nearest(axes: tuple[Vector, Vector, Vector], sides: Vector, point: Vector) -> Vector:
    """Return the box's nearest point. Both points count from the box's centre."""
    nearest = along((0.0, 0.0, 0.0), axes[0], min(max(dot(axes[0], point), -sides[0]), sides[0]))
    nearest = along(nearest, axes[1], min(max(dot(axes[1], point), -sides[1]), sides[1]))
    return along(nearest, axes[2], min(max(dot(axes[2], point), -sides[2]), sides[2]))


@numba.njit(fastmath=True)
def _extent(axes: tuple[Vector, Vector, Vector], sides: Vector, axis: Vector) -> float:
    """Return how far the box reaches along the axis, times the length of the axis."""
    return dot(sides, (abs(dot(axes[0], axis)), abs(dot(axes[1], axis)), abs(dot(axes[2], axis))))
