"""The Franka environment."""

from __future__ import annotations

from typing import Any

import torch
from isaaclab.controllers import OperationalSpaceController
from isaaclab.utils.math import quat_from_euler_xyz, sample_uniform, wrap_to_pi

from isaaclab_sapg.core.env_hooks import TEACHER
from isaaclab_sapg.tasks.common.env import Score, TaskEnv
from isaaclab_sapg.tasks.common.helpers import attached_points, body_ids, place, set_joints
from isaaclab_sapg.tasks.common.terms import Action, Group, Observations
from isaaclab_sapg.video.markers import Marker, ball

from .controller import GripController
from .env_cfg import FrankaPushEnvCfg, FrankaStackEnvCfg
from .grip import Grip
from .rules import Layout, push_rule, stack_rule

HAND_POINTS = {"panda_hand": (0, 0, 0.1034), "panda_leftfinger": (0, 0, 0.045), "panda_rightfinger": (0, 0, 0.045)}
"""The grip point and then the fingertips, each in its link's frame [m]."""

_ARM = slice(7)
_FINGERS = slice(7, 9)
_PLACEMENT_TRIES = 32


class FrankaEnv(TaskEnv):
    """An arm with a gripper stacks a cube on another, or pushes it to a spot."""

    cfg: FrankaStackEnvCfg | FrankaPushEnvCfg

    def __init__(
        self, cfg: FrankaStackEnvCfg | FrankaPushEnvCfg, render_mode: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(cfg, render_mode, **kwargs)
        self.object, self.target = self.scene["object"], self.scene.rigid_objects.get("target")
        self.spot = self.object.data.default_root_pose.torch[:, :3].clone()
        """Where the target was put, from the environment's origin."""
        self._controller = OperationalSpaceController(cfg.controller, self.num_envs, self.device)
        self._hand_links = body_ids(self.robot, list(HAND_POINTS))
        self.hand_link = int(self._hand_links[0])
        self._hand_offsets = torch.tensor(list(HAND_POINTS.values()), device=self.device).expand(self.num_envs, -1, -1)
        self._max_offset = torch.tensor(cfg.max_offset, device=self.device).repeat_interleave(3)
        self._teacher = GripController(self) if cfg.teacher else None

    def measure(self) -> Layout:
        """Return the present positions of the cube, the target and the hand."""
        origins = self.scene.env_origins
        hand = attached_points(self.robot.data.body_link_pose_w.torch[:, self._hand_links], self._hand_offsets)
        target = self.spot if self.target is None else self.target.data.root_link_pos_w.torch - origins
        return Layout(self.object.data.root_link_pos_w.torch - origins, target, hand - origins[:, None])

    def control_torques(self, offset: torch.Tensor) -> torch.Tensor:
        """Return the arm's torques ``[N, 7]`` that move the hand by ``offset`` ``[N, 6]``, in the world's axes."""
        data = self.robot.data
        joint_pos = data.joint_pos.torch[:, _ARM]
        # Only the offset matters, so the controller is told that the hand is at the origin.
        origin = offset.new_zeros(self.num_envs, 7)
        origin[:, 6] = 1
        self._controller.set_command(offset, current_ee_pose_b=origin)
        return self._controller.compute(
            jacobian_b=data.body_link_jacobian_w.torch[:, self.hand_link - 1, :, _ARM],
            current_ee_pose_b=origin,
            current_ee_vel_b=data.body_link_vel_w.torch[:, self.hand_link],
            mass_matrix=data.mass_matrix.torch[:, _ARM, _ARM],
            current_joint_pos=joint_pos,
            current_joint_vel=data.joint_vel.torch[:, _ARM],
            nullspace_joint_pos_target=joint_pos + wrap_to_pi(data.default_joint_pos.torch[:, _ARM] - joint_pos),
        )

    def video_markers(self, env_id: int) -> list[Marker]:
        """Return the spot, unless the target is a cube."""
        return [ball(self.spot[env_id] + self.scene.env_origins[env_id], 0.015)] if self.target is None else []

    def _command(self, actions: torch.Tensor) -> None:
        data, commands = self.robot.data, self.robot.actuators.target_command
        speeds, limits = data.joint_vel_limits.torch[:, _ARM], data.joint_effort_limits.torch[:, _ARM]
        inertia, joint_vel = data.mass_matrix.torch[:, _ARM, _ARM], data.joint_vel.torch[:, _ARM]
        # MuJoCo has no speed limits, and the start pose is close to a singularity that would whirl the wrist.
        acceleration = torch.linalg.solve_ex(inertia, self.control_torques(actions[:, :6] * self._max_offset)).result
        acceleration = acceleration.clamp((-speeds - joint_vel) / self.step_dt, (speeds - joint_vel) / self.step_dt)
        torques = (inertia @ acceleration[..., None]).squeeze(-1).clamp(-limits, limits)
        commands.set_effort_index(value=torch.nn.functional.pad(torques, (0, 2)))
        closed, opened = data.joint_pos_limits.torch.unbind(-1)  # The arm's drives are off, so it ignores these.
        commands.set_position_index(value=torch.where(actions[:, 6:] >= 0, opened, closed))

    def _describe_actions(self) -> dict[str, Action]:
        return {"arm": Action("hand_pose_offset", self._max_offset), "gripper": Action("open_unless_negative", 1.0)}

    def _score_step(self, diverged: torch.Tensor) -> Score:
        if isinstance(self.cfg, FrankaStackEnvCfg):
            terms, succeeded, terminated = stack_rule(self.cfg, self.measure())
        else:
            steps_left = self.max_episode_length - self.episode_length_buf
            terms, succeeded, terminated = push_rule(self.cfg, self.measure(), steps_left)
        self.extras["episode_metrics"] = {"success_rate": (succeeded & ~diverged).float()}
        self.endings = {"success": succeeded}
        return terms, terminated, self.timed_out & ~terminated

    def _episode_state(self) -> list[torch.Tensor]:
        return [self.actions, self.spot]

    def _has_succeeded(self) -> torch.Tensor:
        return self.extras["episode_metrics"]["success_rate"] > 0

    def _observe(self) -> Observations:
        if self._teacher is None and not self.cfg.compact_observations:
            return {"policy": self._papers_observations()}
        grip = Grip(self)
        teacher: Observations = {} if self._teacher is None else {TEACHER: {"actions": self._teacher.actions(grip)}}
        return {"policy": grip.observe() if self.cfg.compact_observations else self._papers_observations(), **teacher}

    def _papers_observations(self) -> Group:
        now = self.measure()
        return {
            "cube_quat": self.object.data.root_link_quat_w.torch,
            "cube_pos": now.cube,
            "cube_to_target": now.target - now.cube,
            "hand_pos": now.hand[:, 0],
            "hand_quat": self.robot.data.body_link_quat_w.torch[:, self.hand_link],
            "finger_pos": self.robot.data.joint_pos.torch[:, _FINGERS],
        }

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        super()._reset_idx(env_ids)
        cfg, count, device = self.cfg, len(env_ids), self.device
        joint_pos = self.robot.data.default_joint_pos.torch[env_ids]
        joint_pos[:, _ARM] += sample_uniform(-cfg.joint_position_noise, cfg.joint_position_noise, (count, 7), device)
        set_joints(self.robot, env_ids, joint_pos)

        spots = sample_uniform(-cfg.position_noise, cfg.position_noise, (count, 1 + _PLACEMENT_TRIES, 2), device)
        first_clear = ((spots - spots[:, :1]).norm(dim=-1) >= cfg.min_separation)[:, 1:].int().argmax(dim=1) + 1
        self.spot[env_ids, :2] = spots[:, 0]
        for cube, spot in (
            (self.object, spots[torch.arange(count, device=device), first_clear]),
            (self.target, spots[:, 0]),
        ):
            if cube is not None:
                position = torch.cat((spot, cube.data.default_root_pose.torch[env_ids, 2:3]), dim=1)
                yaw = sample_uniform(-cfg.yaw_noise, cfg.yaw_noise, count, device)
                place(
                    cube,
                    env_ids,
                    position + self.scene.env_origins[env_ids],
                    quat_from_euler_xyz(0 * yaw, 0 * yaw, yaw),
                )
