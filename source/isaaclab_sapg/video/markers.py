"""Shapes that exist only in videos. An environment lists them in ``video_markers(env_id)``."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import Any, NamedTuple

import torch
from isaaclab.utils.math import quat_from_euler_xyz

from isaaclab_sapg.assets.description import ORIGIN, Box, Capsule, Shape, Sphere, Vec3

GOAL_COLOR = (0.1, 0.85, 0.25)
_FACE_COLORS = ((0.95, 0.1, 0.1), (1.0, 0.85, 0.0), (0.9, 0.2, 0.9), (1.0, 1.0, 1.0), (1.0, 0.5, 0.0), (0.1, 0.9, 0.9))
_ARROW = tuple(Capsule((0.3, 0, 0), end, 0.012, GOAL_COLOR) for end in ((-0.1, 0, 0), (0.2, 0.06, 0), (0.2, -0.06, 0)))


class Surface(NamedTuple):
    mesh: Any
    """With ``vertices`` and ``faces``."""
    color: Vec3


@dataclass(frozen=True)
class Marker:
    shapes: tuple[Shape | Surface, ...]
    """Read once, for the first frame."""
    pose: torch.Tensor
    """Position [m] and quaternion (x, y, z, w) in the world. Shape ``[7]``."""
    is_ghost: bool = False
    """Whether it is half transparent."""


def ball(position: torch.Tensor, radius: float) -> Marker:
    """Return a ball at a goal point."""
    return Marker((Sphere(ORIGIN, radius, GOAL_COLOR),), torch.cat((position, position.new_tensor((0, 0, 0, 1)))))


def arrow(position: torch.Tensor, height: float, heading: torch.Tensor) -> Marker:
    """Return a level arrow ``height`` [m] above ``position``."""
    level = torch.zeros_like(heading)
    raised = position + position.new_tensor((0, 0, height))
    return Marker(_ARROW, torch.cat((raised, quat_from_euler_xyz(level, level, heading))))


@cache
def face_patches(size: Vec3) -> tuple[Shape, ...]:
    """Return a patch of its own colour on each face of a box, so that its orientation can be seen."""
    patches = []
    for color, (axis, side) in zip(_FACE_COLORS, product(range(3), (-1, 1)), strict=True):
        lower, upper = [-0.25 * length for length in size], [0.25 * length for length in size]
        lower[axis], upper[axis] = side * size[axis] / 2 - 5e-4, side * size[axis] / 2 + 5e-4
        patches.append(Box((lower[0], lower[1], lower[2]), (upper[0], upper[1], upper[2]), color))
    return tuple(patches)


@cache
def goal_box(size: Vec3) -> tuple[Shape, ...]:
    """Return the edges of a box, with the same patches."""
    corners = [(x * size[0] / 2, y * size[1] / 2, z * size[2] / 2) for x, y, z in product((-1, 1), repeat=3)]
    edges = [(a, b) for a, b in combinations(corners, 2) if sum(i != j for i, j in zip(a, b, strict=True)) == 1]
    return *(Capsule(a, b, 0.003, GOAL_COLOR) for a, b in edges), *face_patches(size)
