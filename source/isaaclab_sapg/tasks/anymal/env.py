"""The ANYmal environment."""

from __future__ import annotations

from typing import Any

import torch
from isaaclab.envs import mdp
from isaaclab.utils.math import sample_uniform

from isaaclab_sapg.assets.joints import NominalJoints
from isaaclab_sapg.tasks.common.env import Score, TaskEnv
from isaaclab_sapg.tasks.common.helpers import floored, place, set_joints, weighted
from isaaclab_sapg.tasks.common.terms import Action, Group, Observations, Term
from isaaclab_sapg.video.markers import Marker, arrow

from .env_cfg import AnymalEnvCfg


def reward_terms(
    cfg: AnymalEnvCfg, velocity: torch.Tensor, command: torch.Tensor, torques: torch.Tensor
) -> dict[str, torch.Tensor]:
    """Return one step's terms. Velocities are ``[N, 3]``: forward, sideways and yaw, in the base's frame."""
    errors, dt = (velocity - command).square() / cfg.tracking_width, cfg.sim.dt * cfg.decimation
    terms = {
        "linear_tracking": (-errors[:, :2].sum(1)).exp(),
        "yaw_tracking": (-errors[:, 2]).exp(),
        "torque": torques.square().sum(1),
    }
    return floored(weighted(terms, cfg.rewards, dt))


class AnymalEnv(TaskEnv):
    """A quadruped follows one velocity command per episode."""

    cfg: AnymalEnvCfg

    def __init__(self, cfg: AnymalEnvCfg, render_mode: str | None = None, **kwargs: Any) -> None:
        super().__init__(cfg, render_mode, **kwargs)
        self.command = torch.zeros(self.num_envs, 3, device=self.device)
        self._max_command = torch.tensor(cfg.max_command, device=self.device)
        self._command_scale = torch.tensor((2.0, 2.0, 0.25), device=self.device)

    def video_markers(self, env_id: int) -> list[Marker]:
        """Return an arrow over the robot, in the commanded direction."""
        data = self.robot.data
        heading = data.heading_w.torch[env_id] + torch.atan2(self.command[env_id, 1], self.command[env_id, 0])
        return [arrow(data.root_link_pos_w.torch[env_id], 0.3, heading)]

    def _command(self, actions: torch.Tensor) -> None:
        targets = self.robot.data.default_joint_pos.torch + self.cfg.action_scale * actions
        self.robot.actuators.target_command.set_position_index(value=targets)

    def _describe_actions(self) -> dict[str, Action]:
        stance = torch.tensor(NominalJoints(self.robot).default_pos)
        return {"legs": Action("joint_position", self.cfg.action_scale, stance, self.robot.joint_names)}

    def _score_step(self, diverged: torch.Tensor) -> Score:
        velocity = torch.cat((mdp.base_lin_vel(self)[:, :2], mdp.base_ang_vel(self)[:, 2:]), dim=1)
        terms = reward_terms(self.cfg, velocity, self.command, mdp.joint_effort(self))
        forces = self.scene["contacts"].data.net_normal_forces_w.torch.norm(dim=-1)
        self.endings = {"fell": (forces > self.cfg.max_contact_force).any(dim=1)}
        return terms, self.endings["fell"], self.timed_out

    def _episode_state(self) -> list[torch.Tensor]:
        return [self.actions, self.command]

    def _observe(self) -> Observations:
        policy: Group = {
            "base_lin_vel": Term(mdp.base_lin_vel(self), 2.0),
            "base_ang_vel": Term(mdp.base_ang_vel(self), 0.25),
            "projected_gravity": mdp.projected_gravity(self),
            "command": Term(self.command, self._command_scale),
            "joint_pos_rel": mdp.joint_pos_rel(self),
            "joint_vel": Term(mdp.joint_vel(self), 0.05),
            "last_action": self.actions,
        }
        return {"policy": policy}

    def _observe_student(self, policy: Group) -> Group:
        """Encoders and an IMU measure all but the base's speed."""
        return {name: term for name, term in policy.items() if name != "base_lin_vel"}

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        super()._reset_idx(env_ids)
        start, stance = (
            x.torch[env_ids] for x in (self.robot.data.default_root_pose, self.robot.data.default_joint_pos)
        )
        place(self.robot, env_ids, start[:, :3] + self.scene.env_origins[env_ids], start[:, 3:])
        scales = sample_uniform(*self.cfg.joint_scale_range, stance.shape, self.device)
        set_joints(self.robot, env_ids, scales * stance, self.cfg.joint_velocity_noise)
        self.command[env_ids] = sample_uniform(-self._max_command, self._max_command, (len(env_ids), 3), self.device)
