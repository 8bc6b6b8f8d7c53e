"""Observations of a box and its goal in a form that a small network learns from quickly.

A quaternion has two signs, and a cube lies the same way in 24 orientations. A network that reads quaternions must learn
each skill for every one of these. The terms here are the same for all of them.
"""

from __future__ import annotations

import torch
from isaaclab.utils.math import axis_angle_from_quat, quat_conjugate, quat_mul

_NEAR_GOAL = 0.3
"""Within about this angle [rad], the direction to the goal fades to zero."""


def turn_to_goal(orientation: torch.Tensor, goal: torch.Tensor) -> dict[str, torch.Tensor]:
    """Return the shortest turn from each orientation ``[N, 4]`` to its goal, in the world's axes."""
    turn = axis_angle_from_quat(quat_mul(goal, quat_conjugate(orientation)))
    angle = turn.norm(dim=1, keepdim=True)
    direction = turn * (torch.tanh(angle / _NEAR_GOAL) / angle.clamp(min=1e-6))
    return {"turn_to_goal": turn, "turn_direction": direction, "angle_to_goal": angle}


def cube_attitude(axes: torch.Tensor) -> torch.Tensor:
    """Return nine numbers ``[N, 3, 3]`` that say how a cube lies, whichever of its faces is which.

    ``axes`` are rotation matrices ``[N, 3, 3]``. The result sums a³aᵀ over the cube's three axes a.
    """
    return (axes.pow(3)[:, :, None] * axes[:, None]).sum(-1)


def to_surface(points: torch.Tensor, axes: torch.Tensor, size: torch.Tensor) -> torch.Tensor:
    """Return the way from each point ``[N, K, 3]`` to the nearest point of a box with the sides ``[N or 1, 3]``.

    The points count from the box's centre. They and the result are in the world's axes.
    """
    in_box, half = points @ axes, size[:, None] / 2
    return (in_box.clamp(-half, half) - in_box) @ axes.mT
