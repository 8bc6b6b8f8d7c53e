"""How the Franka's hand stands to the cube, and the cube to its goal. The aids to learning read it."""

from typing import Any

import torch
from isaaclab.utils.math import matrix_from_quat

from isaaclab_sapg.tasks.common.terms import Group

_NEAR = 0.03
"""The compact observations show ways of about this length [m] enlarged."""


class Grip:
    """One state, measured. Every tensor is ``[N, K]``, in the world's axes."""

    def __init__(self, env: Any) -> None:
        now, robot = env.measure(), env.robot.data
        side = env.cfg.scene.object.spawn.size[2]
        self.hand, self.hand_vel = now.hand[:, 0], robot.body_link_vel_w.torch[:, env.hand_link]
        self.to_cube, self.to_goal = now.cube - self.hand, now.target - now.cube
        if env.target is not None:
            self.to_goal[:, 2] += (side + env.cfg.scene.target.spawn.size[2]) / 2
        self.gap = robot.joint_pos.torch[:, -2:].sum(1, keepdim=True)
        """Between the fingers [m]."""
        self.holds = ((self.gap - side).abs() < 0.006) & (self.to_cube.norm(dim=1, keepdim=True) < 0.03)

        hand = matrix_from_quat(robot.body_link_quat_w.torch[:, env.hand_link])
        cube = matrix_from_quat(env.object.data.root_link_quat_w.torch)
        self.heading = hand[:, :2, 0]
        # A quarter turn leaves the fourth power of a level axis as it is, and that of an upright axis is zero.
        faces = torch.complex(cube[:, 0], cube[:, 1]).pow(4).sum(1)
        yaw = (faces * torch.complex(*self.heading.unbind(1)).pow(4).conj()).angle() / 4
        self.turn = torch.stack((-hand[:, 1, 2], hand[:, 0, 2], yaw), dim=1)
        """About the turn that points the hand down, with its fingers parallel to two faces of the cube [rad]."""

    def observe(self) -> Group:
        """Return the compact observations."""
        return {
            "hand_pos": self.hand,
            "hand_heading": self.heading,
            "hand_vel": self.hand_vel,
            "finger_gap": self.gap,
            "hand_to_cube": self.to_cube,
            "hand_to_cube_near": (self.to_cube / _NEAR).tanh(),
            "turn_to_grip": self.turn,
            "cube_to_goal": self.to_goal,
            "cube_to_goal_near": (self.to_goal / _NEAR).tanh(),
        }
