"""Actions that move the palm and close the hand. They become the task's own actions, and keep to all of its limits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from isaaclab.utils.math import matrix_from_quat

from isaaclab_sapg.assets.kuka_allegro import KUKA_ALLEGRO
from isaaclab_sapg.tasks.common.helpers import attached_points, body_ids
from isaaclab_sapg.tasks.common.terms import Action

from .progress import NUM_ARM_JOINTS

if TYPE_CHECKING:
    from .rules_cfg import PalmControlCfg

GRASP_POINT = (-0.05, -0.09, 0.205)
"""Between the thumb and the fingers of a closed hand, in the frame of the arm's last link [m]."""

_OPEN = (-0.09, 0.98, -0.05, -0.02, 0.18, 0.91, 0.05, -0.04, 0.18, 0.85, 0.18, -0.05, 1.26, 0.88, -0.16, 1.06)
_CLOSED = (0.03, 0.84, 1.18, 0.47, 0.27, 1.56, 1.03, 0.98, 0.17, 1.05, 0.94, 0.2, 1.96, 0.5, 1.03, -0.43)
"""The finger joints of a pinch, before and after it closes [rad]."""

_SERVO_RATE = 8.0
"""How quickly the joints take on their wanted speeds [1/s]."""
_POSTURE_RATE = 1.0
"""How quickly the elbow returns towards its start, where that does not move the palm [1/s]."""
_DAMPING = 0.005
"""Of the least squares that give the joints' speeds."""
_TURN_LENGTH = 0.3
"""Where the arm cannot do both, a turn of one radian counts as much as a move of this length [m]."""


class PalmControl:
    """An action is a velocity of the palm (6 entries), a speed of closing (1), and an offset for each finger joint."""

    def __init__(self, cfg: PalmControlCfg, robot: Any, step_dt: float) -> None:
        self._cfg, self._robot, self._step_dt = cfg, robot, step_dt
        self._links = body_ids(robot, [f"iiwa7_link_{number + 1}" for number in range(NUM_ARM_JOINTS)])
        self.state = torch.zeros(robot.num_instances, robot.num_joints, device=robot.device)
        """The smoothed velocity, how far the hand is closed, and the smoothed offsets. An episode starts at zero."""
        tensor = self.state.new_tensor
        self._open, self._closed, self._grasp_point = tensor(_OPEN), tensor(_CLOSED), tensor([[GRASP_POINT]])
        self._top_speeds = tensor([cfg.speed] * 3 + [_TURN_LENGTH * cfg.turn_speed] * 3)
        each = [link.mass for link in KUKA_ALLEGRO.links[1:]]
        masses = tensor([*each[: NUM_ARM_JOINTS - 1], sum(each[NUM_ARM_JOINTS - 1 :])])
        self._root_masses = (masses.sqrt() * torch.ones(NUM_ARM_JOINTS, NUM_ARM_JOINTS).to(masses).triu())[..., None]
        """``[joints, links, 1]``: zero for the links that a joint does not move."""
        self._regularizer = _DAMPING * torch.eye(6, device=robot.device)

    def joint_targets(self, actions: torch.Tensor) -> torch.Tensor:
        """Take one control step's actions ``[N, 23]``, and return the targets that the joints should have."""
        velocity, grip, offsets = self.state.tensor_split((6, 7), dim=1)
        offsets.lerp_(actions[:, 7:], 1 - self._cfg.finger_smoothing)
        velocity.lerp_(actions[:, :6], 1 - self._cfg.smoothing)
        grip.add_(actions[:, 6:7], alpha=self._cfg.grip_speed * self._step_dt).clamp_(0, 1)
        fingers = self._open.lerp(self._closed, grip).add(offsets, alpha=self._cfg.finger_range)
        return torch.cat((self._arm_targets(velocity * self._top_speeds), fingers), dim=1)

    def describe(self) -> dict[str, Action]:
        cfg, fingers = self._cfg, self._robot.joint_names[NUM_ARM_JOINTS:]
        return {
            "palm": Action("palm_velocity", torch.tensor([cfg.speed] * 3 + [cfg.turn_speed] * 3)),
            "grip": Action("grip_speed", cfg.grip_speed),
            "hand": Action("joint_position_from_grip", cfg.finger_range, 0.0, fingers),
        }

    def _arm_targets(self, twist: torch.Tensor) -> torch.Tensor:
        data, arm = self._robot.data, slice(NUM_ARM_JOINTS)
        poses = data.body_link_pose_w.torch[:, self._links]
        origins, axes = poses[..., :3], matrix_from_quat(poses[..., 3:])[..., 2]
        palm = attached_points(poses[:, -1:], self._grasp_point)
        jacobian = torch.cat((torch.linalg.cross(axes, palm - origins), _TURN_LENGTH * axes), dim=2).mT

        position, speed = data.joint_pos.torch[:, arm, None], data.joint_vel.torch[:, arm, None]
        wanted = _POSTURE_RATE * (data.default_joint_pos.torch[:, arm, None] - position)
        gram = jacobian @ jacobian.mT + self._regularizer
        wanted += jacobian.mT @ torch.linalg.solve_ex(gram, twist[..., None] - jacobian @ wanted).result

        # The servos are soft, so a target leads its joint by the torque that is needed. A link counts as a point mass.
        centres = (origins + torch.cat((origins[:, 1:], palm), dim=1)) / 2
        momenta = torch.linalg.cross(axes[:, :, None], centres[:, None] - origins[:, :, None]) * self._root_masses
        inertia = momenta.flatten(2) @ momenta.flatten(2).mT
        torque = _SERVO_RATE * inertia @ (wanted - speed) + data.joint_damping.torch[:, arm, None] * wanted
        return (position + torque / data.joint_stiffness.torch[:, arm, None]).squeeze(2)
