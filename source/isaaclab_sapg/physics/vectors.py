"""Vectors for compiled code. They are tuples, because an array would be an allocation."""

from __future__ import annotations

from typing import Any

import numba

Vector = tuple[float, float, float]


@numba.njit
def along(a: Any, b: Any, factor: float) -> Vector:
    """Return ``a + factor * b``."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@numba.njit
def dot(a: Any, b: Any) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@numba.njit
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@numba.njit
def row(array: Any, index: int, start: int = 0) -> Vector:
    """Return three entries of one row of an array."""
    return array[index, start], array[index, start + 1], array[index, start + 2]
