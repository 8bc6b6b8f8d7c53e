"""Contacts between a sphere, such as a foot, and a height field in native MuJoCo.

MuJoCo cuts the field into one prism for each triangle, and pushes a shape out of each prism by the shortest way. Once
a foot's centre is below the surface, that way is sideways: the prisms clamp the foot, and friction holds it down.
MuJoCo Warp turns such contacts upwards. Here a sphere meets the triangles alone, which also needs no iteration.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import mujoco
import numba
import numpy as np

from .mujoco_structs import LIBRARY, addresses_at, doubles_at, floats_at, ints_at, struct_type
from .vectors import Vector, along, cross, dot

_TYPES = int(mujoco.mjtGeom.mjNGEOMTYPES)
_COLLIDERS = (ctypes.c_size_t * _TYPES * _TYPES).in_dll(LIBRARY, "mjCOLLISIONFUNC")
"""MuJoCo's table of the functions that collide two types of shape, which it lets users replace."""
_MAX_CONTACTS = mujoco.mjMAXCONPAIR
_CONTACT_WORDS = struct_type("mjPreContact").itemsize // 8


def _offsets(struct: str, names: str) -> tuple[int, ...]:
    fields: Any = struct_type(struct).fields
    return tuple(fields[name][1] for name in names.split())


_SIZE, _FIELD, _EXTENT, _ROWS, _COLUMNS, _START, _HEIGHTS = _offsets(
    "mjModel", "geom_size geom_dataid hfield_size hfield_nrow hfield_ncol hfield_adr hfield_data"
)
_POSITION, _ROTATION = _offsets("mjData", "geom_xpos geom_xmat")


@contextmanager
def exact_spheres() -> Iterator[None]:
    """Use :func:`_collide` meanwhile. The table belongs to the whole process, so it is put back afterwards."""
    row, sphere = _COLLIDERS[int(mujoco.mjtGeom.mjGEOM_HFIELD)], int(mujoco.mjtGeom.mjGEOM_SPHERE)
    stock, row[sphere] = row[sphere], _compiled().address
    try:
        yield
    finally:
        row[sphere] = stock


@cache
def _compiled() -> Any:
    return numba.cfunc("intc(int64, int64, int64, intc, intc, float64)", cache=True)(_collide)


def _collide(model: int, data: int, output: int, field: int, sphere: int, margin: float) -> int:
    """MuJoCo's ``mjfCollision``: write the contacts of two geoms to ``output``, and return their number."""
    radius = doubles_at(_member(model, _SIZE), (sphere + 1, 3))[sphere, 0]
    index = ints_at(_member(model, _FIELD), field + 1)[field]
    extent = doubles_at(_member(model, _EXTENT), (index + 1, 4))[index]
    shape = ints_at(_member(model, _ROWS), index + 1)[index], ints_at(_member(model, _COLUMNS), index + 1)[index]
    start = ints_at(_member(model, _START), index + 1)[index]
    heights = floats_at(_member(model, _HEIGHTS) + 4 * start, shape)
    positions = doubles_at(_member(data, _POSITION), (max(field, sphere) + 1, 3))
    axes = doubles_at(_member(data, _ROTATION), (field + 1, 3, 3))[field]

    offset = along(positions[sphere], positions[field], -1.0)
    center = dot(axes[:, 0], offset), dot(axes[:, 1], offset), dot(axes[:, 2], offset)
    contacts = doubles_at(output, (_MAX_CONTACTS, _CONTACT_WORDS))
    count = _touch_triangles(heights, extent, center, radius + margin, contacts)
    for i in range(count):  # The words are the distance, the position, the normal and an optional tangent.
        distance, normal = contacts[i, 0], (contacts[i, 4], contacts[i, 5], contacts[i, 6])
        contacts[i, 0] = distance - radius
        for axis in range(3):
            contacts[i, 4 + axis], contacts[i, 7 + axis] = dot(axes[axis], normal), 0.0
            contacts[i, 1 + axis] = positions[sphere, axis] - contacts[i, 4 + axis] * (distance + radius) / 2
    return count


@numba.njit
def _touch_triangles(heights: np.ndarray, extent: np.ndarray, center: Vector, reach: float, found: np.ndarray) -> int:
    """Record the distance and direction to ``center`` from each triangle within ``reach``, and return how many.

    A centre below the surface gets one record: the way out through the triangle above it, with a negative distance.
    """
    rows, columns = heights.shape
    dx, dy = 2 * extent[0] / (columns - 1), 2 * extent[1] / (rows - 1)
    x, y, count = center[0] + extent[0], center[1] + extent[1], 0
    point = x, y, center[2]
    for row in range(max(math.floor((y - reach) / dy), 0), min(math.floor((y + reach) / dy) + 1, rows - 1)):
        for col in range(max(math.floor((x - reach) / dx), 0), min(math.floor((x + reach) / dx) + 1, columns - 1)):
            first = col * dx, row * dy, heights[row, col] * extent[2]
            last = (col + 1) * dx, (row + 1) * dy, heights[row + 1, col + 1] * extent[2]
            right = last[0], first[1], heights[row, col + 1] * extent[2]
            left = first[0], last[1], heights[row + 1, col] * extent[2]
            for a, b, c in ((first, right, last), (first, last, left)):
                normal = _unit(cross(along(b, a, -1.0), along(c, a, -1.0)))
                distance = dot(along(point, a, -1.0), normal)
                if distance <= 0 and _covers(a, b, c, point, (0.0, 0.0, 1.0)):
                    found[0, 0] = distance
                    found[0, 4], found[0, 5], found[0, 6] = normal
                    return 1
                if distance <= 0 or not _covers(a, b, c, point, normal):
                    away = _shorter(_from_edge(a, b, point), _shorter(_from_edge(b, c, point), _from_edge(c, a, point)))
                    distance, normal = math.sqrt(dot(away, away)), _unit(away)
                if distance < reach and count < len(found):
                    found[count, 0] = distance
                    found[count, 4], found[count, 5], found[count, 6] = normal
                    count += 1
    return count


@numba.njit
def _covers(a: Vector, b: Vector, c: Vector, point: Vector, direction: Vector) -> bool:
    """Whether the line through ``point`` along ``direction`` meets the anticlockwise triangle."""
    inside = True
    for start, end in ((a, b), (b, c), (c, a)):
        inside &= dot(cross(along(end, start, -1.0), along(point, start, -1.0)), direction) >= 0
    return inside


@numba.njit
def _from_edge(start: Vector, end: Vector, point: Vector) -> Vector:
    """Return the shortest vector from the edge to ``point``."""
    edge, offset = along(end, start, -1.0), along(point, start, -1.0)
    return along(offset, edge, -min(max(dot(offset, edge) / dot(edge, edge), 0.0), 1.0))


@numba.njit
def _unit(a: Vector) -> Vector:
    return along((0.0, 0.0, 0.0), a, 1 / math.sqrt(dot(a, a) + 1e-30))


@numba.njit
def _shorter(a: Vector, b: Vector) -> Vector:
    return a if dot(a, a) < dot(b, b) else b


@numba.njit
def _member(struct: int, offset: int) -> int:
    """Return the address that a struct holds at ``offset``."""
    return addresses_at(struct + offset, 1)[0]
