"""A scripted controller for palm control. It has no memory, so it can say what to do in any state of any policy.

Its numbers, and the hand's two poses, were tuned by random search on Reorient.
"""

from __future__ import annotations

from typing import Any

import torch
from isaaclab.utils.math import axis_angle_from_quat, quat_conjugate, quat_from_euler_xyz, quat_mul

from isaaclab_sapg.tasks.common.helpers import length

from .grasp import Grasp

_PINCH = (0.7213, -0.3101, 0.2248, 0.5771)
"""The orientation of the arm's last link in a pinch from above, with the thumb and the fingers along the world's y."""
_AIM = (0.004, -0.004, 0.011)
"""From the box's centre to where the grasp point should be, in that link's axes [m]."""


class PinchController:
    """Pinches the box across its narrower side, lifts it, and steers it to the goal. If it drops, it starts again."""

    def __init__(self, env: Any) -> None:
        if env.palm_control is None or env.cfg.palm_control is None:
            raise ValueError("The scripted controller needs env.palm_control. Use presets=cpu.")
        self._env, self._grasp, self._state = env, Grasp(env), env.palm_control.state
        self._speed, self._turn_speed = env.cfg.palm_control.speed, env.cfg.palm_control.turn_speed
        self._pinch, self._aim, self._up = map(env.actions.new_tensor, (_PINCH, _AIM, (0, 0, 1)))

    def __call__(self) -> torch.Tensor:
        self._grasp.measure()
        return self.actions(self._grasp)

    def actions(self, grasp: Grasp) -> torch.Tensor:
        """Return the actions ``[N, 23]`` for a state that has been measured. Lengths are in metres."""
        closed, clearance = self._state[:, 6:7], grasp.clearance[:, None]
        # A tall box is pinched near its top.
        height = (grasp.half_height[:, None] - 0.044).clamp(min=0) - 0.01
        way, turn = grasp.to_box + grasp.palm_axes @ self._aim + height * self._up, self._turn_to_pinch(grasp)
        is_in_reach = length(way) < torch.where(closed > 0.3, 0.052, 0.034)
        holds = (closed > 0.9) & (grasp.pinch_gap[:, None] < torch.where(clearance > 0.01, 0.06, 0.006))

        # The hand stays above the box until it is nearly in line with it.
        astray = length(way[:, :2]) + 0.05 * length(turn)
        way = way + 0.077 * ((astray - 0.041) / 0.05).clamp(0, 1) * self._up
        picking = self._twist(9 * way, 1.0, 3.4 * turn, 1.0)

        is_up = (clearance / 0.057).clamp(max=1)
        way = (0.095 * self._up).lerp(grasp.to_goal, is_up)
        turn = _turn(grasp.orientation, self._env.goal_pose[:, 3:]) * is_up * self._env.cfg.goal.oriented
        carrying = self._twist(4.7 * way, 0.7, 2.3 * turn * (1 - length(grasp.to_goal)).clamp(min=0), 0.45)

        grip, fingers = torch.where(holds | is_in_reach, 1.0, -1.0), torch.zeros_like(self._env.actions[:, 7:])
        return torch.cat((torch.where(holds, carrying, picking), grip, fingers), dim=1)

    def _twist(self, velocity: torch.Tensor, most: float, spin: torch.Tensor, most_spin: float) -> torch.Tensor:
        """Return the palm's six actions. The limits are shares of its top speeds."""
        parts = (velocity / self._speed, most), (spin / self._turn_speed, most_spin)
        return torch.cat([part / (length(part) / limit).clamp(min=1) for part, limit in parts], dim=1)

    def _turn_to_pinch(self, grasp: Grasp) -> torch.Tensor:
        is_upright = grasp.axes[:, 2].abs() > 0.6
        narrow = (self._env.object_size + is_upright).argmin(dim=1)
        across = grasp.axes.gather(2, narrow[:, None, None].expand(-1, 3, 1))[..., 0]
        # Of the two ways round, this one keeps the hand pointing away from the arm's base.
        yaw = (torch.atan2(-across[:, 0], across[:, 1]) + 1.45) % torch.pi - 1.45
        wanted = quat_mul(quat_from_euler_xyz(0 * yaw, 0 * yaw, yaw), self._pinch.expand(len(yaw), 4))
        return _turn(grasp.palm_orientation, wanted)


def _turn(start: torch.Tensor, end: torch.Tensor) -> torch.Tensor:
    return axis_angle_from_quat(quat_mul(end, quat_conjugate(start)))
