"""A scripted controller for palm control. It has no memory, so it can say what to do in any state of any policy."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from isaaclab.utils.math import axis_angle_from_quat, quat_conjugate, quat_from_euler_xyz, quat_mul

from .grasp import Grasp

if TYPE_CHECKING:
    from .env import KukaEnv

_PINCH = (0.6536, -0.2836, 0.2575, 0.6528)
"""The orientation of the arm's last link in a pinch from above, with the thumb and the fingers along the world's y."""
P = dict(
    gain=6.0,
    tgain=5.0,
    near=0.025,
    keep=0.05,
    hover=0.09,
    top=0.03,
    cg=4.0,
    cmax=0.6,
    ctg=3.0,
    ctmax=0.6,
    dz=0.0,
    ox=0.0,
    oy=0.0,
    pitch=0.0,
    roll=0.0,
    yaw0=1.4,
    up=0.05,
    lift=0.1,
    astray=0.025,
    far=0.0,
)


class PinchController:
    """Pinches the box across its narrower side, lifts it, and steers it to the goal. If it drops, it starts again."""

    def __init__(self, env: KukaEnv) -> None:
        if env.palm_control is None or env.cfg.palm_control is None:
            raise ValueError("The scripted controller needs env.palm_control. Use presets=cpu.")
        self._env, self._grasp, self._state = env, Grasp(env), env.palm_control.state
        self._speed, self._turn_speed = env.cfg.palm_control.speed, env.cfg.palm_control.turn_speed
        self._pinch, self._up = (
            env.actions.new_tensor(_PINCH).expand(env.num_envs, 4),
            env.actions.new_tensor((0, 0, 1)),
        )

    def __call__(self) -> torch.Tensor:
        self._grasp.measure()
        return self.actions(self._grasp)

    def actions(self, grasp: Grasp) -> torch.Tensor:
        """Return the actions ``[N, 23]`` for a state that has been measured."""
        env, closed = self._env, self._state[:, 6:]
        move = grasp.to_box + self._up * ((grasp.half_height[:, None] - P["top"]).clamp(min=0) + P["dz"])
        turn = self._turn_to_pinch(grasp)
        move = move + (
            P["ox"] * (grasp.palm_axes[..., 0] - grasp.palm_axes[..., 1]) * 0.707 + P["oy"] * grasp.palm_axes[..., 2]
        )
        astray = move[:, :2].norm(dim=1, keepdim=True) + 0.05 * turn.norm(dim=1, keepdim=True)
        is_in_reach = move.norm(dim=1, keepdim=True) < torch.where(closed > 0.3, P["keep"], P["near"])
        holds = (closed > 0.9) & (grasp.hold[:, None] > 0.8)
        move = move + self._up * P["hover"] * ((astray - P["astray"]) / 0.05).clamp(0, 1)
        picking = torch.cat(
            (_limited(P["gain"] * move / self._speed, 1), _limited(P["tgain"] * turn / self._turn_speed, 1)), 1
        )

        is_up = (grasp.clearance[:, None] / P["up"]).clamp(max=1)
        move = (P["lift"] * self._up).lerp(grasp.to_goal, is_up)
        turn = _turn(grasp.orientation, env.goal_pose[:, 3:]) * is_up * env.cfg.goal.oriented
        turn = turn * (1 - P["far"] * grasp.to_goal.norm(dim=1, keepdim=True)).clamp(0, 1)
        carrying = torch.cat(
            (
                _limited(P["cg"] * move / self._speed, P["cmax"]),
                _limited(P["ctg"] * turn / self._turn_speed, P["ctmax"]),
            ),
            1,
        )
        grip = torch.where(holds | is_in_reach, 1.0, -1.0)
        return torch.cat((torch.where(holds, carrying, picking), grip, torch.zeros_like(env.actions[:, 7:])), dim=1)

    def _turn_to_pinch(self, grasp: Grasp) -> torch.Tensor:
        is_upright = grasp.axes[:, 2].abs() > 0.6
        narrow = (self._env.object_size + is_upright).argmin(dim=1)
        across = grasp.axes.gather(2, narrow[:, None, None].expand(-1, 3, 1))[..., 0]
        # Of the two ways round, this one keeps the last joint within its limits.
        yaw = (torch.atan2(-across[:, :1], across[:, 1:2]) + P["yaw0"]) % torch.pi - P["yaw0"]
        return _turn(
            grasp.palm_orientation,
            quat_mul(
                quat_from_euler_xyz((0 * yaw + P["pitch"])[:, 0], (0 * yaw + P["roll"])[:, 0], yaw[:, 0]), self._pinch
            ),
        )


def _turn(start: torch.Tensor, end: torch.Tensor) -> torch.Tensor:
    return axis_angle_from_quat(quat_mul(end, quat_conjugate(start)))


def _limited(vectors: torch.Tensor, length: float) -> torch.Tensor:
    return vectors / (vectors.norm(dim=1, keepdim=True) / length).clamp(min=1)
