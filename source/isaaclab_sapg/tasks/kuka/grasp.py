"""How one hand stands to its box: the compact observations, and the potentials that shape the reward."""

from __future__ import annotations

import math
from typing import Any

import torch
from isaaclab.utils.math import matrix_from_quat, quat_error_magnitude

from isaaclab_sapg.assets.allegro import FINGERS
from isaaclab_sapg.tasks.common.box_features import to_surface, turn_to_goal
from isaaclab_sapg.tasks.common.helpers import attached_points, body_ids
from isaaclab_sapg.tasks.common.terms import Group

from .palm_control import GRASP_POINT

_POINTS = {
    "iiwa7_link_7": GRASP_POINT,
    **{f"{finger}_link_3": (0.04 if finger == "thumb" else 0.025, 0.0, 0.0) for finger in FINGERS},
}
"""The grasp point, and the centre of each finger's pad."""
_PAD_RADIUS = 0.012


class Grasp:
    """Call :meth:`measure` before the other methods. Vectors are in the world's axes, unless their name says palm."""

    def __init__(self, env: Any) -> None:
        self._env, self._links = env, body_ids(env.robot, list(_POINTS))
        self._offsets = torch.tensor([list(_POINTS.values())], device=env.device)
        table = env.cfg.scene.table
        self._table_top = table.init_state.pos[2] + table.spawn.size[2] / 2

    def measure(self) -> None:
        env = self._env
        links, box = env.robot.data.body_link_pose_w.torch[:, self._links], env.object.data.root_link_pose_w.torch
        self.palm_axes, self.axes = matrix_from_quat(torch.stack((links[:, 0, 3:], box[:, 3:])))
        self.palm_orientation = links[:, 0, 3:]
        points = attached_points(links, self._offsets) - box[:, None, :3]
        self.to_box, self._to_surface = -points[:, 0], to_surface(points[:, 1:], self.axes, env.object_size)
        self._gaps = (self._to_surface.norm(dim=2) - _PAD_RADIUS).clamp(0, 0.1)
        self._position, self.orientation = box[:, :3] - env.scene.env_origins, box[:, 3:]
        self.to_goal = env.goal_pose[:, :3] - self._position
        self.half_height = (self.axes[:, 2].abs() * env.object_size).sum(1) / 2
        self.clearance = (self._position[:, 2] - self.half_height - self._table_top).clamp(0, 0.1)
        # It is 1 while the thumb and a finger are together within 2 cm of the box, and 0 from 6 cm.
        self.pinch_gap = self._gaps[:, 3] + self._gaps[:, :3].amin(1)
        self.hold = (1.5 - self.pinch_gap / 0.04).clamp(0, 1)
        self.carried = self.hold * (self.clearance / 0.03).clamp(max=1)

    def potentials(self) -> dict[str, torch.Tensor]:
        """Return measures of progress. A shaping term is the change of one in a step, so no cycle earns anything."""
        env = self._env
        angle = quat_error_magnitude(self.orientation, env.goal_pose[:, 3:])
        return {
            "approach": -self.to_box.norm(dim=1).clamp(max=0.4),
            "touch": -self._gaps[:, 3] - self._gaps[:, :2].mean(1),
            "raising": self.hold * self.clearance,
            "carry": self.carried * (0.8 - self.to_goal.norm(dim=1)).clamp(min=0),
            "turn": self.carried * (math.pi - angle) * env.cfg.goal.oriented,
        }

    def observe(self) -> Group:
        env, palm = self._env, self.palm_axes
        velocity = env.robot.data.body_link_vel_w.torch[:, self._links[:1]].squeeze(1)
        box_in_palm = palm.mT @ self.axes
        # Like an inertia tensor, this is the same whichever face of the box is which.
        shape = (box_in_palm * env.object_size[:, None]) @ box_in_palm.mT
        terms: Group = {
            "palm_axes": palm,
            "palm_vel": velocity,
            "object_pos": self._position,
            "object_vel": env.object.data.root_com_vel_w.torch,
            "palm_to_object": torch.cat((self.to_box, torch.tanh(self.to_box / 0.05)), dim=1),
            "object_in_palm": torch.tanh(self.to_box[:, None] @ palm / 0.05),
            "object_shape_in_palm": shape,
            "object_sides": env.object_size.sort(dim=1).values,
            "pads_to_surface_in_palm": torch.tanh(self._to_surface @ palm / 0.05),
            "clearance_and_hold": torch.stack((self.clearance, self.hold, self.carried), dim=1),
            "pinch_gap": torch.tanh(self.pinch_gap / 0.02),
            "carried_to_goal": self.carried[:, None] * torch.tanh(self.to_goal / 0.2),
            "object_to_goal": self.to_goal,
        }
        if env.cfg.goal.oriented:
            turn = turn_to_goal(self.orientation, env.goal_pose[:, 3:])
            terms |= {name: self.carried[:, None] * value for name, value in turn.items()}
        return terms
