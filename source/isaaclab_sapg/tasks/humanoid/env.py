"""The humanoid environments."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from isaaclab.envs import mdp
from isaaclab.utils.math import quat_apply_inverse, random_orientation, sample_uniform
from isaaclab.utils.string import resolve_matching_names_values
from isaaclab_tasks.core.locomotion import mdp as walking

from isaaclab_sapg.assets.humanoid import HUMANOID
from isaaclab_sapg.assets.kinematics import touches_itself
from isaaclab_sapg.tasks.common.env import Score, TaskEnv
from isaaclab_sapg.tasks.common.helpers import body_ids, place, set_joints
from isaaclab_sapg.tasks.common.terms import Action, Group, Observations, Term

from .env_cfg import HumanoidBaseCfg, HumanoidEnvCfg, HumanoidRunEnvCfg
from .rewards import Stride, humanoid_terms, run_reward

_START_POSES = 4096
"""How many random poses HumanoidRun tries for its pool of starts."""


class _TorqueDriven(TaskEnv):
    def __init__(self, cfg: HumanoidBaseCfg, render_mode: str | None = None, **kwargs: Any) -> None:
        super().__init__(cfg, render_mode, **kwargs)
        by_pattern = {f".*{part}.*": gear for part, gear in cfg.gears.items()}
        self.gears = torch.tensor(
            resolve_matching_names_values(by_pattern, self.robot.joint_names)[2], device=self.device
        )

    def _command(self, actions: torch.Tensor) -> None:
        self.robot.actuators.target_command.set_effort_index(value=self.gears * actions)

    def _describe_actions(self) -> dict[str, Action]:
        return {"joints": Action("joint_effort", self.gears, 0.0, self.robot.joint_names)}


class HumanoidEnv(_TorqueDriven):
    """A humanoid runs towards a distant point until it falls."""

    cfg: HumanoidEnvCfg

    def __init__(self, cfg: HumanoidEnvCfg, render_mode: str | None = None, **kwargs: Any) -> None:
        super().__init__(cfg, render_mode, **kwargs)
        self._feet = body_ids(self.scene["wrenches"], ["right_foot", "left_foot"])
        self._target = self.scene.env_origins.double() + torch.tensor(cfg.target, device=self.device)
        self._distance_before = self._distance()

    def _distance(self) -> torch.Tensor:
        """In float64, because a step is a hundred-thousandth of it."""
        return (self._target - self.robot.data.root_link_pos_w.torch)[:, :2].norm(dim=1)

    def _command(self, actions: torch.Tensor) -> None:
        super()._command(actions)
        self._distance_before = self._distance()

    def _score_step(self, diverged: torch.Tensor) -> Score:
        now = Stride(
            speed=(self._distance_before - self._distance()).float() / self.step_dt,
            upright=walking.base_up_proj(self)[:, 0],
            heading=walking.base_heading_proj(self, self.cfg.target)[:, 0],
            actions=self.actions,
            joint_pos=mdp.joint_pos_limit_normalized(self),
            joint_vel=mdp.joint_vel(self),
            fell=mdp.root_height_below_minimum(self, self.cfg.fall_height),
        )
        self.endings = {"fell": now.fell}
        return humanoid_terms(self.cfg, now, self.gears), now.fell, self.timed_out

    def _observe(self) -> Observations:
        sensed = self.scene["wrenches"].data
        wrenches = torch.cat((sensed.force.torch, sensed.torque.torch), dim=-1)[:, self._feet]
        policy: Group = {
            "base_height": mdp.base_pos_z(self),
            "base_lin_vel": mdp.base_lin_vel(self),
            "base_ang_vel": Term(mdp.base_ang_vel(self), 0.25),
            "base_yaw_roll": walking.base_yaw_roll(self),
            "base_angle_to_target": walking.base_angle_to_target(self, self.cfg.target),
            "base_up_proj": walking.base_up_proj(self),
            "base_heading_proj": walking.base_heading_proj(self, self.cfg.target),
            "joint_pos_normalized": mdp.joint_pos_limit_normalized(self),
            "joint_vel": Term(mdp.joint_vel(self), 0.1),
            "joint_effort": Term(self.unless_fresh(mdp.joint_effort(self)), 0.01),
            "foot_wrenches": Term(self.unless_fresh(wrenches), 0.01),
            "last_action": self.actions,
        }
        return {"policy": policy}

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        super()._reset_idx(env_ids)
        start, noise = self.robot.data.default_root_pose.torch[env_ids], self.cfg.joint_position_noise
        place(self.robot, env_ids, start[:, :3] + self.scene.env_origins[env_ids], start[:, 3:])
        joint_pos = sample_uniform(-noise, noise, (len(env_ids), self.robot.num_joints), self.device)
        set_joints(self.robot, env_ids, joint_pos, self.cfg.joint_velocity_noise)


class HumanoidRunEnv(_TorqueDriven):
    """A humanoid is dropped in a random pose, and earns by standing upright and moving fast."""

    cfg: HumanoidRunEnvCfg

    def __init__(self, cfg: HumanoidRunEnvCfg, render_mode: str | None = None, **kwargs: Any) -> None:
        super().__init__(cfg, render_mode, **kwargs)
        self._head = body_ids(self.robot, "head")
        self._extremities = body_ids(self.robot, ["left_hand", "left_foot", "right_hand", "right_foot"])
        masses = self.robot.data.body_mass.torch.to(self.device)
        self._mass_shares = (masses / masses.sum(dim=1, keepdim=True))[..., None]
        lower, upper = np.array([joint.limits for joint in HUMANOID.movable_joints]).T
        poses = np.random.default_rng(0).uniform(lower, upper, (_START_POSES, len(lower)))
        self._start_poses = torch.tensor(poses[~touches_itself(HUMANOID, poses)]).to(self.gears)

    def _head_height(self) -> torch.Tensor:
        return self.robot.data.body_link_pos_w.torch[:, self._head, 2].squeeze(1)

    def _center_velocity(self) -> torch.Tensor:
        return (self._mass_shares * self.robot.data.body_com_lin_vel_w.torch).sum(dim=1)

    def _score_step(self, diverged: torch.Tensor) -> Score:
        upright, speed = walking.base_up_proj(self)[:, 0], self._center_velocity()[:, :2].norm(dim=1)
        reward = run_reward(self.cfg, self._head_height(), upright, speed, self.actions)
        return {"run": reward}, torch.zeros_like(diverged), self.timed_out

    def _observe(self) -> Observations:
        data = self.robot.data
        offsets = data.body_link_pos_w.torch[:, self._extremities] - data.root_link_pos_w.torch[:, None]
        policy: Group = {
            "joint_pos": mdp.joint_pos(self),
            "head_height": self._head_height(),
            "extremities": quat_apply_inverse(data.root_link_quat_w.torch[:, None].expand(-1, 4, -1), offsets),
            "base_up": -mdp.projected_gravity(self),
            "center_of_mass_vel": self._center_velocity(),
            "base_lin_vel_world": data.root_link_lin_vel_w.torch,
            "base_ang_vel": mdp.base_ang_vel(self),
            "joint_vel": mdp.joint_vel(self),
        }
        return {"policy": policy}

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        super()._reset_idx(env_ids)
        position = self.robot.data.default_root_pose.torch[env_ids, :3] + self.scene.env_origins[env_ids]
        place(self.robot, env_ids, position, random_orientation(len(env_ids), self.device))
        choices = torch.randint(len(self._start_poses), (len(env_ids),), device=self.device)
        set_joints(self.robot, env_ids, self._start_poses[choices])
