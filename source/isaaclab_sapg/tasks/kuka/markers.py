"""How the goal looks in videos."""

from __future__ import annotations

from functools import cache
from itertools import combinations, product

from isaaclab_sapg.robots.description import Capsule, Shape, Sphere, Vec3

from .progress import KEYPOINT_SIGNS

_KEYPOINT_COLORS = ((0.95, 0.1, 0.1), (1.0, 0.85, 0.0), (0.9, 0.2, 0.9), (1.0, 1.0, 1.0))
_GOAL_COLOR = (0.1, 0.85, 0.25)


def _corner(signs: tuple[int, ...], size: Vec3) -> Vec3:
    return signs[0] * size[0] / 2, signs[1] * size[1] / 2, signs[2] * size[2] / 2


@cache
def corner_dots(size: Vec3) -> tuple[Shape, ...]:
    """Return a coloured dot on each corner that has a keypoint, so that a box's orientation can be seen."""
    dots = zip(KEYPOINT_SIGNS, _KEYPOINT_COLORS, strict=True)
    return tuple(Sphere(_corner(signs, size), 0.008, color) for signs, color in dots)


@cache
def goal_frame(size: Vec3) -> tuple[Shape, ...]:
    """Return the edges of a box, with the same dots."""
    edges = [
        Capsule(_corner(a, size), _corner(b, size), 0.003, _GOAL_COLOR)
        for a, b in combinations(product((-1, 1), repeat=3), 2)
        if sum(i != j for i, j in zip(a, b, strict=True)) == 1
    ]
    return *edges, *corner_dots(size)
