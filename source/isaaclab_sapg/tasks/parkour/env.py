"""The parkour environment."""

from __future__ import annotations

from typing import Any

import torch
from isaaclab.envs import mdp
from isaaclab.utils.math import sample_uniform

from isaaclab_sapg.assets.joints import NominalJoints
from isaaclab_sapg.core.env_hooks import resampled
from isaaclab_sapg.tasks.common.env import Score, TaskEnv
from isaaclab_sapg.tasks.common.helpers import body_ids, fill, place, set_joints
from isaaclab_sapg.tasks.common.terms import Action, Group, Observations, Term, joined
from isaaclab_sapg.video.markers import Marker, ball

from .course import Course
from .env_cfg import ParkourEnvCfg
from .randomization import randomize_robot
from .rules import FOOT_CONTACT_FORCE, Motion, Situation, heading_error, reward_terms, roll_and_pitch
from .tiles import NUM_WAYPOINTS

_FEET = [f"{leg}_foot" for leg in ("FR", "FL", "RR", "RL")]
_HISTORY = 10
_PROPRIOCEPTION = 53
_SCAN_INTERVAL = 5
_NOMINAL_HEIGHT = 0.3


class ParkourEnv(TaskEnv):
    """A quadruped follows waypoints across a tile, and moves to a harder or easier one by how far it got."""

    cfg: ParkourEnvCfg

    def __init__(self, cfg: ParkourEnvCfg, render_mode: str | None = None, **kwargs: Any) -> None:
        super().__init__(cfg, render_mode, **kwargs)
        count, device = self.num_envs, self.device
        self.terrain, self.course = self.scene.terrain, Course(cfg.scene.terrain.terrain_generator, device)
        self.body_parameters = randomize_robot(self, cfg.randomization)
        contacts = self.scene["contacts"]
        self._feet, self._sensed_feet = body_ids(self.robot, _FEET), body_ids(contacts, _FEET)
        self._sensed_bodies = body_ids(contacts, "trunk|.*_thigh|.*_calf")
        self._on_flat = self.course.is_flat[self.terrain.terrain_types]
        self._kind_of_ground = torch.stack((~self._on_flat, self._on_flat), dim=1).float()
        grid = 0.15 * torch.cartesian_prod(torch.arange(-3.0, 9.0), torch.arange(-5.0, 6.0))
        self._scan_points = torch.view_as_complex(grid.to(device))

        self.commanded_speed = torch.zeros(count, device=device)
        self.waypoint = torch.zeros(count, dtype=torch.long, device=device)
        """How many waypoints each robot has passed."""
        self._steps_at_waypoint = torch.zeros_like(self.waypoint)
        self._level_change = torch.zeros_like(self.waypoint)
        self._before = torch.zeros(len(Motion._fields), count, self.robot.num_joints, device=device)
        self._scan = torch.zeros(count, len(grid), device=device)
        self._heading_errors = torch.zeros(count, 2, device=device)
        self._history = torch.zeros(count, _HISTORY + 1, _PROPRIOCEPTION, device=device)
        """Oldest first. The last entry is the present step's."""

    def curriculum_state(self) -> dict[str, Any]:
        """Return what a checkpoint keeps of the task."""
        return {"levels": self.terrain.terrain_levels.cpu().clone()}

    def load_curriculum_state(self, state: dict[str, Any]) -> None:
        """Restore :meth:`curriculum_state`, spread over any number of environments, and restart all episodes."""
        levels = resampled(state["levels"], self.num_envs)
        self.terrain.terrain_levels[:] = levels.clamp(max=len(self.course.waypoints) - 1)
        self.reset()

    def checkpoint_score(self, results: dict[str, float]) -> tuple[float, ...]:
        """Rank checkpoints. The return falls when the robots move up a level."""
        return results["level"], results["return"]

    def video_markers(self, env_id: int) -> list[Marker]:
        """Return the waypoint that the robot is heading for."""
        point = self._waypoints()[env_id, 0]
        return [ball(torch.cat((point, self.course.height_at(point)[None] + 0.15)), 0.04)]

    def _waypoints(self) -> torch.Tensor:
        """Return the present waypoint and the one after it. Shape ``[N, 2, 2]``."""
        which = (self.waypoint[:, None] + torch.arange(2, device=self.device)).clamp(max=NUM_WAYPOINTS - 1)
        return self.course.waypoints[self.terrain.terrain_levels[:, None], self.terrain.terrain_types[:, None], which]

    def _every(self, seconds: float) -> int:
        return max(round(seconds / self.step_dt), 1)

    def _command(self, actions: torch.Tensor) -> None:
        targets = self.robot.data.default_joint_pos.torch + self.cfg.action_scale * actions
        self.robot.actuators.target_command.set_position_index(value=targets)
        self._history[:] = self._history.roll(-1, dims=1)
        pushes = self.cfg.randomization
        if (self.common_step_counter + 1) % self._every(pushes.push_interval) == 0:
            velocity = self.robot.data.root_com_vel_w.torch.clone()
            velocity[:, :2].uniform_(-pushes.push_speed, pushes.push_speed)
            self.robot.write_root_velocity_to_sim_index(root_velocity=velocity)

    def _describe_actions(self) -> dict[str, Action]:
        stance = torch.tensor(NominalJoints(self.robot).default_pos)
        return {"legs": Action("joint_position", self.cfg.action_scale, stance, self.robot.joint_names)}

    def _score_step(self, diverged: torch.Tensor) -> Score:
        cfg, data, forces = self.cfg, self.robot.data, self.scene["contacts"].data.net_forces_w.torch
        position = data.root_link_pos_w.torch
        now = Situation(
            to_waypoint=self._waypoints()[:, 0] - position[:, :2],
            heading=data.heading_w.torch,
            world_velocity=mdp.root_lin_vel_w(self),
            commanded_speed=self.commanded_speed,
            velocity=mdp.base_lin_vel(self),
            angular_velocity=mdp.base_ang_vel(self),
            gravity=mdp.projected_gravity(self),
            joint_offsets=mdp.joint_pos_rel(self),
            body_forces=forces[:, self._sensed_bodies],
            foot_forces=forces[:, self._sensed_feet],
            feet_near_edge=self.course.is_near_edge(data.body_link_pos_w.torch[:, self._feet]),
            on_flat=self._on_flat,
            level=self.terrain.terrain_levels,
        )
        motion = Motion(self.actions, mdp.joint_effort(self), mdp.joint_vel(self))
        terms = reward_terms(cfg, now, motion, Motion(*self._before))
        torch.stack(motion, out=self._before)

        self._steps_at_waypoint += now.to_waypoint.norm(dim=1) < cfg.waypoint_radius
        passed = self._steps_at_waypoint > round(cfg.waypoint_time / self.step_dt)
        self.waypoint += passed
        self._steps_at_waypoint.masked_fill_(passed, 0)

        fell = (roll_and_pitch(now.gravity).abs().amax(dim=1) > cfg.max_tilt) | (position[:, 2] < cfg.min_height)
        timed_out = (self.timed_out | (self.waypoint >= NUM_WAYPOINTS)) & ~fell
        self._judge_episodes((fell | timed_out) & ~diverged)
        due = self.episode_length_buf % self._every(cfg.command_interval) == 0
        torch.where(due, self._draw_speeds(self.num_envs), self.commanded_speed, out=self.commanded_speed)
        self.endings = {"fell": fell}
        return terms, fell, timed_out

    def _judge_episodes(self, ended: torch.Tensor) -> None:
        """Decide the level changes that the next reset makes."""
        distance = (self.robot.data.root_link_pos_w.torch - self.scene.env_origins)[:, :2].norm(dim=1)
        share = distance / (self.max_episode_length_s * self.commanded_speed)
        counts = ended & self.is_whole
        self._level_change[:] = ((share > self.cfg.promotion).long() - (share < self.cfg.demotion).long()) * counts
        levels = self.terrain.terrain_levels.float()
        # The level that an episode began at says nothing about the policy that has just taken the environment over.
        earned = (levels + self._level_change).clamp(0, len(self.course.waypoints) - 1)
        self.extras["episode_metrics"] = {"level": earned, "waypoints": self.waypoint.float()}
        self.extras["fitness"] = share
        self.extras["log"]["Curriculum/terrain_level"] = levels.mean()

    def _episode_state(self) -> list[torch.Tensor]:
        return [self.actions, self.commanded_speed, self.waypoint, self._before.transpose(0, 1)]

    def _start_kinds(self) -> torch.Tensor:
        return torch.stack((self.terrain.terrain_types, self.terrain.terrain_levels), dim=1)

    def _start_values(self) -> torch.Tensor:
        return (self.robot.data.root_link_pos_w.torch - self.scene.env_origins)[:, :2].norm(dim=1)

    def _observe(self) -> Observations:
        data, zeros = self.robot.data, torch.zeros_like(self._heading_errors)
        position, heading = data.root_link_pos_w.torch[:, None], data.heading_w.torch[:, None]
        refresh = self._is_fresh[:, None] | (self.common_step_counter % _SCAN_INTERVAL == 0)
        points = position[..., :2] + torch.view_as_real(self._scan_points * (1j * heading).exp())
        scan = (position[..., 2] - _NOMINAL_HEIGHT - self.course.height_at(points)).clamp(-1, 1)
        torch.where(refresh, scan, self._scan, out=self._scan)
        errors = heading_error(self._waypoints() - position[..., :2], heading)
        torch.where(refresh, errors, self._heading_errors, out=self._heading_errors)

        foot_forces = self.unless_fresh(self.scene["contacts"].data.net_forces_w.torch[:, self._sensed_feet])
        present: Group = {
            "base_ang_vel": Term(mdp.base_ang_vel(self), 0.25),
            "base_roll_pitch": roll_and_pitch(mdp.projected_gravity(self)),
            "zero": zeros[:, 0],
            "heading_errors": zeros,  # The history leaves them out.
            "zeros": zeros,
            "commanded_speed": self.commanded_speed,
            "on_course_or_flat": self._kind_of_ground,
            "joint_pos_rel": mdp.joint_pos_rel(self),
            "joint_vel": Term(mdp.joint_vel(self), 0.05),
            "last_action": self.actions,
            "foot_contacts": (foot_forces.norm(dim=-1) > FOOT_CONTACT_FORCE).float() - 0.5,
        }
        self._history[:, -1] = newest = joined(present)
        torch.where(self._is_fresh[:, None, None], newest[:, None], self._history, out=self._history)
        more: Group = {
            "heading_errors": self._heading_errors,
            "height_scan": self._scan,
            "base_lin_vel_padded": Term(torch.nn.functional.pad(mdp.base_lin_vel(self), (0, 6)), 2.0),
            "body_parameters": self.body_parameters,
            "history": self._history[:, :-1],
        }
        return {"policy": present | more}

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        super()._reset_idx(env_ids)
        change = self._level_change[env_ids]
        self.terrain.update_env_origins(env_ids, change > 0, change < 0)
        start, stance = (
            x.torch[env_ids] for x in (self.robot.data.default_root_pose, self.robot.data.default_joint_pos)
        )
        place(self.robot, env_ids, start[:, :3] + self.scene.env_origins[env_ids], start[:, 3:])
        set_joints(
            self.robot, env_ids, stance + sample_uniform(*self.cfg.joint_offset_range, stance.shape, self.device)
        )
        self.commanded_speed[env_ids] = self._draw_speeds(len(env_ids))
        fill(env_ids, 0, self.waypoint, self._steps_at_waypoint, self._level_change, self._before.transpose(0, 1))

    def _draw_speeds(self, count: int) -> torch.Tensor:
        return sample_uniform(*self.cfg.speed_range, count, self.device)
