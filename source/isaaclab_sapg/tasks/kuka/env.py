"""The Allegro-Kuka environment."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
import warp as wp
from isaaclab.utils import validate
from isaaclab.utils.math import (
    random_orientation,
    sample_log_uniform,
    sample_uniform,
    scale_transform,
    unscale_transform,
)

from isaaclab_sapg.physics.boxes import boxes_in_rotation
from isaaclab_sapg.robots.allegro import FINGERS
from isaaclab_sapg.tasks.common.env import TaskEnv
from isaaclab_sapg.tasks.common.mirror import Marker

from .env_cfg import ReorientEnvCfg
from .markers import corner_dots, goal_frame
from .objects import object_pool
from .progress import KEYPOINT_SIGNS, NUM_ARM_JOINTS, Progress, ToleranceCurriculum, attached_points

HAND_POINTS = {
    "iiwa7_link_7": (0.0, -0.02, 0.16),
    **{f"{finger}_link_3": (0.06 if finger == "thumb" else 0.05, 0.005, 0.0) for finger in FINGERS},
}
"""The palm point and then the fingertips, each in its link's frame [m]."""


class Geometry(NamedTuple):
    """Where things are, from the environment's origin [m]."""

    palm: torch.Tensor  # [N, 1, 3]
    fingertips: torch.Tensor  # [N, 4, 3]
    object_pose: torch.Tensor  # [N, 7]
    keypoints: torch.Tensor  # [N, K, 3]
    goal_offsets: torch.Tensor  # [N, K, 3], object keypoints minus goal keypoints

    @property
    def goal_distance(self) -> torch.Tensor:
        return self.goal_offsets.norm(dim=-1).amax(dim=1)

    @property
    def finger_distances(self) -> torch.Tensor:
        return (self.fingertips - self.object_pose[:, None, :3]).norm(dim=-1)


class KukaEnv(TaskEnv):
    """An arm and hand pick a box from a table and bring it to goal poses.

    ``episode_length_buf`` counts the steps since the last success, so an episode can outlast its limit many times.
    """

    cfg: ReorientEnvCfg

    def __init__(self, cfg: ReorientEnvCfg, render_mode: str | None = None, **kwargs: Any) -> None:
        validate(cfg)
        pool = object_pool(cfg.object_families)
        cube = cfg.scene.object.spawn.size
        sizes = [tuple(factor * side for factor, side in zip(scale, cube, strict=True)) for scale in pool]
        with boxes_in_rotation(self, cfg, "object", sizes):
            super().__init__(cfg, render_mode, **kwargs)

        count, device = self.num_envs, self.device
        self.robot, self.object = self.scene["robot"], self.scene["object"]
        self.object_scale = torch.tensor(pool, device=device)[torch.arange(count, device=device) % len(pool)]
        self.object_size = self.object_scale * torch.tensor(cube, device=device)
        corners = torch.tensor(KEYPOINT_SIGNS, device=device) * self.object_size[:, None] / 2
        self._keypoint_offsets = cfg.goal.keypoint_scale * corners
        self._hand_links = torch.tensor(
            self.robot.find_bodies(list(HAND_POINTS), preserve_order=True)[0], device=device
        )
        self._wrist = int(self._hand_links[0])
        self._hand_offsets = torch.tensor(list(HAND_POINTS.values()), device=device).expand(count, -1, -1)
        self._lower, self._upper = self.robot.data.joint_pos_limits.torch.clone().unbind(-1)
        self._object_mass = self.object.data.body_mass.torch.to(device).clone()
        self._goal_volume = torch.tensor((cfg.goal.lower, cfg.goal.upper), device=device)
        self._object_noise = torch.tensor(cfg.reset.object_position_noise, device=device)

        self.joint_targets = self.robot.data.default_joint_pos.torch.clone()
        self.goal_pose = torch.zeros(count, 7, device=device)
        """From the environment's origin."""
        self.push = torch.zeros(count, 3, device=device)
        """The random force on the object, in its own frame [N]."""
        self.push_probability = torch.zeros(count, 1, device=device)
        self.progress = Progress(cfg, count, len(FINGERS), device)
        self.curriculum = ToleranceCurriculum(cfg.curriculum)
        self.last_successes = torch.zeros(count, device=device)
        """Successes in each environment's last finished episode."""
        self._observed_reward = torch.zeros(count, device=device)

    def measure(self) -> Geometry:
        """Return the present positions of the hand, the object and the goal."""
        origins = self.scene.env_origins
        hand = attached_points(self.robot.data.body_link_pose_w.torch[:, self._hand_links], self._hand_offsets)
        hand = hand - origins[:, None]
        object_pose = self.object.data.root_link_pose_w.torch.clone()
        object_pose[:, :3] -= origins
        keypoints = attached_points(object_pose[:, None], self._keypoint_offsets)
        goal_keypoints = attached_points(self.goal_pose[:, None], self._keypoint_offsets)
        return Geometry(hand[:, :1], hand[:, 1:], object_pose, keypoints, keypoints - goal_keypoints)

    def curriculum_state(self) -> dict[str, Any]:
        """Return what a checkpoint keeps of the task."""
        return {"tolerance": self.curriculum.tolerance, "steps_since_change": self.curriculum.steps_since_change}

    def load_curriculum_state(self, state: dict[str, Any]) -> None:
        """Restore :meth:`curriculum_state`."""
        self.curriculum.tolerance = state["tolerance"]
        self.curriculum.steps_since_change = state["steps_since_change"]

    def video_markers(self) -> list[Marker]:
        """Return the goal, and dots on the object that match the goal's."""
        size = tuple(self.object_size[0].tolist())
        goal = self.goal_pose[0].clone()
        goal[:3] += self.scene.env_origins[0]
        return [Marker(goal_frame(size), goal), Marker(corner_dots(size), self.object.data.root_link_pose_w.torch[0])]

    def _pre_physics_step(self, actions: torch.Tensor) -> None:
        actions = actions.nan_to_num(0.0).clamp(-1, 1)
        targets = unscale_transform(actions, self._lower, self._upper)
        arm = slice(NUM_ARM_JOINTS)
        targets[:, arm] = self.joint_targets[:, arm] + self.cfg.arm_speed * self.step_dt * actions[:, arm]
        self.joint_targets[:] = targets.clamp(self._lower, self._upper)

        force = self.cfg.random_force
        renewed = torch.rand_like(self.push_probability) < self.push_probability
        new_push = force.scale * self._object_mass * torch.randn_like(self.push)
        self.push[:] = torch.where(renewed, new_push, self.push * force.decay ** (self.step_dt / force.decay_interval))

        velocity = self.object.data.root_com_vel_w.torch.clone()
        excess = velocity[:, 3:].norm(dim=1) / self.cfg.max_object_spin
        velocity[:, 3:] /= excess.clamp(min=1)[:, None]
        self.object.write_root_com_velocity_to_sim_mask(root_velocity=velocity, env_mask=wp.from_torch(excess > 1))

    def _apply_action(self) -> None:
        self.robot.actuators.target_command.set_position_index(value=self.joint_targets)
        self.object.permanent_wrench_composer.set_forces_and_torques_index(forces=self.push[:, None])

    def _score_step(self, diverged: torch.Tensor) -> tuple[dict[str, torch.Tensor], torch.Tensor, torch.Tensor]:
        cfg, now = self.cfg, self.measure()
        height, finger_distances = now.object_pose[:, 2], now.finger_distances
        terms, succeeded = self.progress.step(
            now.goal_distance.masked_fill(diverged, torch.inf),
            finger_distances,
            (height - cfg.scene.object.init_state.pos[2]).masked_fill(diverged, 0.0),
            self.robot.data.joint_vel.torch,
            self.curriculum.tolerance,
        )
        self.episode_length_buf.masked_fill_(succeeded, 0)
        self.goal_pose[:] = torch.where(succeeded[:, None], self._draw_goals(self.num_envs), self.goal_pose)

        successes = self.progress.successes.clone()
        lost = (height < cfg.fall_height) | (finger_distances.amax(dim=1) > cfg.max_fingertip_distance)
        terminated = lost | (successes >= cfg.goal.max_successes)
        timed_out = self.episode_length_buf >= self.max_episode_length - 1
        self.last_successes[:] = torch.where(terminated | timed_out | diverged, successes, self.last_successes)
        self.curriculum.step(self.last_successes)
        self.extras["episode_metrics"] = {"successes": successes, "lifted": self.progress.lifted.float()}
        self.extras["fitness"] = successes
        self.extras["log"]["Curriculum/tolerance"] = self.curriculum.tolerance
        return terms, terminated, timed_out

    def _get_rewards(self) -> torch.Tensor:
        reward = super()._get_rewards()
        self._observed_reward[:] = 0.01 * reward
        return reward

    def _get_observations(self) -> dict[str, torch.Tensor]:
        robot, now = self.robot.data, self.measure()
        parts = (
            scale_transform(robot.joint_pos.torch, self._lower, self._upper),
            robot.joint_vel.torch,
            now.palm,
            robot.body_link_pose_w.torch[:, self._wrist, 3:],
            robot.body_com_vel_w.torch[:, self._wrist],
            now.object_pose[:, 3:],
            self.object.data.root_com_vel_w.torch,
            now.fingertips - now.palm,
            now.keypoints - now.palm,
            now.goal_offsets,
            self.object_scale,
            self.progress.observe(now.goal_distance, now.finger_distances),
            torch.log1p(self.episode_length_buf / 10),
            torch.log1p(self.progress.successes),
            self._observed_reward,
        )
        limit = self.cfg.clip_observations
        return {"policy": torch.cat([part.reshape(self.num_envs, -1) for part in parts], dim=1).clamp(-limit, limit)}

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        super()._reset_idx(env_ids)
        noise, count, device = self.cfg.reset, len(env_ids), self.device
        lower, upper = self._lower[env_ids], self._upper[env_ids]
        anywhere = sample_uniform(lower, upper, lower.shape, device)
        joint_pos = self.robot.data.default_joint_pos.torch[env_ids].lerp(anywhere, noise.joint_position_noise)
        joint_vel = sample_uniform(-noise.joint_velocity_noise, noise.joint_velocity_noise, lower.shape, device)
        self.robot.write_joint_position_to_sim_index(position=joint_pos, env_ids=env_ids)
        self.robot.write_joint_velocity_to_sim_index(velocity=joint_vel, env_ids=env_ids)
        self.joint_targets[env_ids] = joint_pos

        position = self.object.data.default_root_pose.torch[env_ids, :3] + self.scene.env_origins[env_ids]
        position += sample_uniform(-self._object_noise, self._object_noise, (count, 3), device)
        pose = torch.cat((position, random_orientation(count, device)), dim=1)
        self.object.write_root_pose_to_sim_index(root_pose=pose, env_ids=env_ids)
        self.object.write_root_velocity_to_sim_index(root_velocity=pose.new_zeros(count, 6), env_ids=env_ids)

        self.push[env_ids] = 0
        self.push_probability[env_ids] = sample_log_uniform(
            *self.cfg.random_force.probability_range, (count, 1), device
        )
        self.goal_pose[env_ids] = self._draw_goals(count)
        self.progress.reset(env_ids)
        self._observed_reward[env_ids] = 0

    def _draw_goals(self, count: int) -> torch.Tensor:
        position = sample_uniform(*self._goal_volume, (count, 3), self.device)
        return torch.cat((position, random_orientation(count, self.device)), dim=1)
