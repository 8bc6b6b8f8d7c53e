"""The in-hand reorientation environment."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

import torch
from isaaclab.envs import mdp
from isaaclab.utils.math import (
    matrix_from_quat,
    quat_box_minus,
    quat_conjugate,
    quat_error_magnitude,
    quat_mul,
    sample_uniform,
    scale_transform,
    unscale_transform,
)
from isaaclab_tasks.core.reorient.utils import randomize_rotation

from isaaclab_sapg.assets.joints import NominalJoints
from isaaclab_sapg.tasks.common.box_features import cube_attitude, to_surface, turn_to_goal
from isaaclab_sapg.tasks.common.env import Score, TaskEnv
from isaaclab_sapg.tasks.common.helpers import body_ids, fill, limit_spin, place, set_joints, weighted
from isaaclab_sapg.tasks.common.objects import Objects
from isaaclab_sapg.tasks.common.terms import Action, Group, Observations, Term
from isaaclab_sapg.video.markers import Marker

from .env_cfg import InHandEnvCfg

_ANGLE_OFFSET = 0.1
_SENSING_TIPS = [f"robot0_{finger}distal" for finger in ("ff", "mf", "rf", "lf", "th")]
_LAST_LINKS = "robot0_..distal|.*_link_3"
_IN_HAND = 0.1
"""A cube that is this near to its place [m] has not begun to fall."""
_GOAL_BESIDE_CUBE = (-0.16, -0.04, 0.06)
"""Where videos show the goal [m]."""


def reward_terms(
    cfg: InHandEnvCfg, distance: torch.Tensor, angle: torch.Tensor, actions: torch.Tensor
) -> dict[str, torch.Tensor]:
    """Return one step's terms, from the cube's distance to its place [m] and its angle to the goal [rad]."""
    terms = {
        "distance": distance,
        "rotation": 1 / (angle + _ANGLE_OFFSET),
        "action": actions.square().sum(1),
        "success": angle <= cfg.tolerance,
    }
    return weighted(terms, cfg.rewards)


class InHandEnv(TaskEnv):
    """A fixed hand turns a cube to goal orientations."""

    cfg: InHandEnvCfg
    drawn_as_markers = ("object",)

    def __init__(self, cfg: InHandEnvCfg, render_mode: str | None = None, **kwargs: Any) -> None:
        self.objects = Objects(cfg, [tuple(cfg.scene.object.spawn.size)], largest=0.2)
        with self.objects.spawning_meshes() if self.objects.meshes else nullcontext():
            super().__init__(cfg, render_mode, **kwargs)
        self.object = self.scene["object"]
        motors = self.robot.find_joints(cfg.scene.robot.actuators["motors"].joint_names_expr)[0]
        self._motors = torch.tensor(motors, device=self.device)
        self._lower, self._upper = self.robot.data.joint_pos_limits.torch.clone().unbind(-1)
        self._wrenches = self.scene.sensors.get("wrenches")
        if self._wrenches is not None:
            self._tips, self._tip_sensors = (body_ids(owner, _SENSING_TIPS) for owner in (self.robot, self._wrenches))
        self.goal_pose = self.object.data.default_root_pose.torch.clone()
        """From the environment's origin. The position never changes."""
        self.goal_pose[:, 2] -= cfg.place_depth
        self.successes = torch.zeros(self.num_envs, device=self.device)
        self._last_links = body_ids(self.robot, _LAST_LINKS)
        self._cube_size = self.objects.sizes(self.device)
        self._orientation_before = self.goal_pose[:, 3:].clone()

    def video_markers(self, env_id: int) -> list[Marker]:
        """Return the object, and its goal beside the hand."""
        goal = self.goal_pose[env_id].clone()
        goal[:3] += self.scene.env_origins[env_id] + goal.new_tensor(_GOAL_BESIDE_CUBE)
        return self.objects.markers(env_id, self.object.data.root_link_pose_w.torch[env_id], goal)

    def _command(self, actions: torch.Tensor) -> None:
        targets = torch.zeros_like(self._lower)
        targets[:, self._motors] = actions
        self.robot.actuators.target_command.set_position_index(
            value=unscale_transform(targets, self._lower, self._upper)
        )
        limit_spin(self.object, self.cfg.max_object_spin)
        self._orientation_before[:] = self.object.data.root_link_quat_w.torch

    def _describe_actions(self) -> dict[str, Action]:
        lower, upper = (limits[self._motors.cpu()] for limits in NominalJoints(self.robot).position_limits())
        names = [self.robot.joint_names[index] for index in self._motors.tolist()]
        return {"hand": Action("joint_position", (upper - lower) / 2, (upper + lower) / 2, names)}

    def _score_step(self, diverged: torch.Tensor) -> Score:
        pose = self._from_origin(self.object.data.root_link_pose_w.torch)
        distance = (pose[:, :3] - self.goal_pose[:, :3]).norm(dim=1)
        angle = quat_error_magnitude(pose[:, 3:], self.goal_pose[:, 3:])
        succeeded = (angle <= self.cfg.tolerance) & ~diverged
        has_fallen = distance >= self.cfg.fall_distance
        if self.cfg.shaping is not None:
            turn = quat_error_magnitude(self._orientation_before, self.goal_pose[:, 3:]) - angle
            self.shaping_terms = {"turn": turn * (distance < _IN_HAND), "fall": has_fallen}
        self.endings = {"dropped": has_fallen}
        self.successes += succeeded
        self.goal_pose[:, 3:] = torch.where(
            succeeded[:, None], self._draw_rotations(self.num_envs), self.goal_pose[:, 3:]
        )
        self.extras["episode_metrics"] = {"successes": self.successes.clone()}
        return reward_terms(self.cfg, distance, angle, self.actions), has_fallen, self.timed_out

    def _episode_state(self) -> list[torch.Tensor]:
        return [self.actions, self.goal_pose]

    def _start_kinds(self) -> torch.Tensor:
        return self._cube_size

    def _has_succeeded(self) -> torch.Tensor:
        return self.successes > 0

    def _observe(self) -> Observations:
        robot, cube = self.robot.data, self.object.data
        joints: Group = {
            "joint_pos_normalized": scale_transform(robot.joint_pos.torch, self._lower, self._upper),
            "joint_vel": Term(robot.joint_vel.torch, 0.2),
        }
        velocities: Group = {
            "cube_lin_vel": cube.root_com_lin_vel_w.torch,
            "cube_ang_vel": Term(cube.root_com_ang_vel_w.torch, 0.2),
        }
        if self.cfg.compact_observations:
            return {"policy": joints | velocities | self._compact_poses()}
        policy: Group = {
            **joints,
            "joint_effort": Term(self.unless_fresh(mdp.joint_effort(self)), 10.0),
            "cube_pose": self._from_origin(cube.root_link_pose_w.torch),
            **velocities,
            "goal_pose": self.goal_pose,
            "goal_to_cube_quat": quat_mul(cube.root_link_quat_w.torch, quat_conjugate(self.goal_pose[:, 3:])),
        }
        if self._wrenches is not None:
            sensed = self._wrenches.data
            wrenches = torch.cat((sensed.force.torch, sensed.torque.torch), dim=-1)[:, self._tip_sensors]
            poses = self._from_origin(robot.body_link_pose_w.torch[:, self._tips])
            policy["fingertip_states"] = torch.cat((poses, robot.body_com_vel_w.torch[:, self._tips]), dim=-1)
            policy["fingertip_wrenches"] = Term(self.unless_fresh(wrenches), 10.0)
        return {"policy": policy | {"last_action": self.actions}}

    def _observe_student(self, policy: Group) -> Group:
        """Encoders, and the cube's pose from a camera. There are no forces, and no velocities of the cube."""
        pose = self._from_origin(self.object.data.root_link_pose_w.torch)
        return {
            **{name: policy[name] for name in ("joint_pos_normalized", "joint_vel")},
            "cube_pos": Term(pose[:, :3] - self.goal_pose[:, :3], 10.0),
            "cube_rotation": matrix_from_quat(pose[:, 3:]),
            "turn_to_goal": quat_box_minus(self.goal_pose[:, 3:], pose[:, 3:]),
            "last_action": self.actions,
        }

    def _compact_poses(self) -> Group:
        """Return how the cube lies to the fingers and to its goal, without quaternions."""
        pose = self.object.data.root_link_pose_w.torch
        axes = matrix_from_quat(pose[:, 3:])
        tips = self.robot.data.body_link_pose_w.torch[:, self._last_links, :3] - pose[:, None, :3]
        return {
            "place_to_cube": pose[:, :3] - self.scene.env_origins - self.goal_pose[:, :3],
            "cube_attitude": cube_attitude(axes),
            "cube_to_last_links": tips,
            "last_links_to_surface": to_surface(tips, axes, self._cube_size),
            **turn_to_goal(pose[:, 3:], self.goal_pose[:, 3:]),
        }

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        super()._reset_idx(env_ids)
        count, noise, lower = len(env_ids), self.cfg.object_position_noise, self._lower[env_ids]
        anywhere = sample_uniform(lower, self._upper[env_ids], lower.shape, self.device)
        set_joints(self.robot, env_ids, self.cfg.joint_position_noise * anywhere)
        position = self.object.data.default_root_pose.torch[env_ids, :3] + self.scene.env_origins[env_ids]
        position += sample_uniform(-noise, noise, (count, 3), self.device)
        place(self.object, env_ids, position, self._draw_rotations(count))
        self.goal_pose[env_ids, 3:] = self._draw_rotations(count)
        fill(env_ids, 0, self.successes)

    def _draw_rotations(self, count: int) -> torch.Tensor:
        """Return R_x(±π) R_y(±π), which is not uniform over rotations."""
        axes = torch.eye(3, device=self.device)[:2, None].repeat(1, count, 1)
        return randomize_rotation(*sample_uniform(-1.0, 1.0, (2, count), self.device), *axes)

    def _from_origin(self, poses: torch.Tensor) -> torch.Tensor:
        origins = self.scene.env_origins.view(-1, *[1] * (poses.dim() - 2), 3)
        return torch.cat((poses[..., :3] - origins, poses[..., 3:]), dim=-1)
