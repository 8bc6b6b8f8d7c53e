"""The Allegro-Kuka environment."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch
from isaaclab.utils import validate
from isaaclab.utils.math import matrix_from_quat, random_orientation, sample_uniform

from isaaclab_sapg.algorithms.learner import task_rewards
from isaaclab_sapg.assets.allegro import FINGERS
from isaaclab_sapg.assets.joints import NominalJoints
from isaaclab_sapg.core.env_hooks import TEACHER, resampled
from isaaclab_sapg.physics.boxes import boxes_in_rotation
from isaaclab_sapg.tasks.common.env import Score, TaskEnv
from isaaclab_sapg.tasks.common.helpers import attached_points, body_ids, fill, limit_spin, place, set_joints
from isaaclab_sapg.tasks.common.objects import Objects
from isaaclab_sapg.tasks.common.terms import Action, Group, Observations
from isaaclab_sapg.video.markers import Marker

from .controller import PinchController
from .env_cfg import KukaEnvCfg
from .grasp import Grasp
from .objects import object_pool
from .palm_control import PalmControl
from .progress import KEYPOINT_SIGNS, NUM_ARM_JOINTS, Progress, ToleranceCurriculum

_GOAL_ABOVE_BUCKET = 0.05
"""[m], from the underside of its floor."""

HAND_POINTS = {
    "iiwa7_link_7": (0.0, -0.02, 0.16),
    **{f"{finger}_link_3": (0.06 if finger == "thumb" else 0.05, 0.005, 0.0) for finger in FINGERS},
}
"""The palm point and then the fingertips, each in its link's frame [m]."""


class Geometry(NamedTuple):
    """Where things are, from the environment's origin [m]."""

    palms: torch.Tensor  # [N, robots, 1, 3]
    fingertips: torch.Tensor  # [N, robots, 4, 3]
    object_pose: torch.Tensor  # [N, 7]
    keypoints: torch.Tensor  # [N, K, 3]
    goal_offsets: torch.Tensor  # [N, K, 3], object keypoints minus goal keypoints

    @property
    def goal_distance(self) -> torch.Tensor:
        return self.goal_offsets.norm(dim=-1).amax(dim=1)

    @property
    def finger_distances(self) -> torch.Tensor:
        return (self.fingertips.flatten(1, 2) - self.object_pose[:, None, :3]).norm(dim=-1)


class KukaEnv(TaskEnv):
    """One or two arms with hands pick a box from a table and bring it to goals.

    ``episode_length_buf`` counts the steps since the last success, so an episode can outlast its limit many times.
    """

    cfg: KukaEnvCfg
    drawn_as_markers = ("object",)

    def __init__(self, cfg: KukaEnvCfg, render_mode: str | None = None, **kwargs: Any) -> None:
        validate(cfg)
        pool = object_pool(cfg.object_families)
        cube = cfg.scene.object.spawn.size
        sizes = [tuple(factor * side for factor, side in zip(scale, cube, strict=True)) for scale in pool]
        self.objects = Objects(cfg, sizes, largest=0.45)
        with self.objects.spawning_meshes() if self.objects.meshes else boxes_in_rotation(self, cfg, "object", sizes):
            super().__init__(cfg, render_mode, **kwargs)

        count, device = self.num_envs, self.device
        self.robots = [self.scene[name] for name in ("robot", "second_robot") if name in self.scene.articulations]
        self.object, self.bucket = self.scene["object"], self.scene.rigid_objects.get("bucket")
        self.object_size = self.objects.sizes(device)
        self.object_scale = self.object_size / torch.tensor(cube, device=device)
        signs = torch.tensor(KEYPOINT_SIGNS if cfg.goal.oriented else [(0, 0, 0)], device=device)
        self._keypoint_offsets = cfg.goal.keypoint_scale * signs * self.object_size[:, None] / 2
        self._hand_links = [body_ids(robot, list(HAND_POINTS)) for robot in self.robots]
        self._hand_offsets = torch.tensor(list(HAND_POINTS.values()), device=device).expand(
            count, len(self.robots), -1, -1
        )
        self._lower, self._upper = self._joints("joint_pos_limits").unbind(-1)
        self._middle, self._half_range = (self._upper + self._lower) / 2, (self._upper - self._lower) / 2
        self._object_mass = self.object.data.body_mass.torch.to(device).clone()
        self._goal_volume = torch.tensor((cfg.goal.lower, cfg.goal.upper), device=device)
        self._object_noise = torch.tensor(cfg.reset.object_position_noise, device=device)

        self.joint_targets = self._joints("default_joint_pos")
        """Shape ``[N, robots, 23]``."""
        self.goal_pose = torch.zeros(count, 7, device=device)
        """From the environment's origin."""
        self.push = torch.zeros(count, 3, device=device)
        """The random force on the object, in its own frame [N]."""
        self.push_probability = torch.zeros(count, 1, device=device)
        self.progress = Progress(cfg, count, len(FINGERS) * len(self.robots), device)
        self.curriculum = ToleranceCurriculum(cfg.curriculum)
        self.last_successes = torch.zeros(count, device=device)
        """Successes in each environment's last finished episode."""
        self.last_tolerances = torch.zeros_like(self.progress.tolerance)
        """The tolerance at which each of those episodes began [m]."""
        self._observed_reward = torch.zeros(count, device=device)
        self.palm_control = PalmControl(cfg.palm_control, self.robot, self.step_dt) if cfg.palm_control else None
        self._grasp = Grasp(self) if cfg.compact_observations or cfg.shaping or cfg.palm_control else None
        self._controller = PinchController(self) if cfg.palm_control else None
        self._potentials: dict[str, torch.Tensor] = {}
        """Of the state that was last observed."""

    @property
    def scored_tolerance(self) -> torch.Tensor:
        """The loosest tolerance behind the last episodes' successes [m]. It lags behind the curriculum's."""
        return self.last_tolerances.max().clamp(min=self.curriculum.tolerance)

    def measure(self) -> Geometry:
        """Return the present positions of the hands, the object and the goal."""
        origins = self.scene.env_origins
        hands = attached_points(self._hands("body_link_pose_w"), self._hand_offsets) - origins[:, None, None]
        object_pose = self.object.data.root_link_pose_w.torch.clone()
        object_pose[:, :3].sub_(origins)
        poses = torch.stack((object_pose, self.goal_pose))[:, :, None]
        keypoints, goal_keypoints = attached_points(poses, self._keypoint_offsets[None])
        return Geometry(hands[:, :, :1], hands[:, :, 1:], object_pose, keypoints, keypoints - goal_keypoints)

    def curriculum_state(self) -> dict[str, Any]:
        """Return what a checkpoint keeps of the task."""
        return {
            "tolerance": self.curriculum.tolerance,
            "steps_since_change": self.curriculum.steps_since_change,
            "last_successes": self.last_successes.cpu().clone(),
            "scored_tolerance": self.scored_tolerance.item(),
        }

    def scored_curriculum_state(self) -> dict[str, Any]:
        """Return :meth:`curriculum_state` with the tolerance at which the last episodes' successes were earned."""
        state = self.curriculum_state()
        return state | {"tolerance": state["scored_tolerance"]}

    def load_curriculum_state(self, state: dict[str, Any]) -> None:
        """Restore :meth:`curriculum_state`."""
        self.curriculum.tolerance = state["tolerance"]
        self.curriculum.steps_since_change = state["steps_since_change"]
        self.last_successes[:] = resampled(state["last_successes"], self.num_envs)
        self.last_tolerances[:] = state.get("scored_tolerance", self.cfg.curriculum.initial_tolerance)

    def checkpoint_score(self, results: dict[str, float]) -> tuple[float, ...]:
        """Rank checkpoints. Successes compare only at equal tolerance."""
        return -self.scored_tolerance.item(), results["successes"], results["return"]

    def video_markers(self, env_id: int) -> list[Marker]:
        goal = self.goal_pose[env_id].clone()
        goal[:3] += self.scene.env_origins[env_id]
        return self.objects.markers(
            env_id, self.object.data.root_link_pose_w.torch[env_id], goal, self.cfg.goal.oriented
        )

    def _joints(self, field: str) -> torch.Tensor:
        return torch.stack([getattr(robot.data, field).torch for robot in self.robots], dim=1)

    def _hands(self, field: str) -> torch.Tensor:
        """Return ``[N, robots, 5, ...]``: a field of the links of :data:`HAND_POINTS`."""
        pairs = zip(self.robots, self._hand_links, strict=True)
        return torch.stack([getattr(robot.data, field).torch[:, links] for robot, links in pairs], dim=1)

    def _command(self, actions: torch.Tensor) -> None:
        if self.palm_control is not None:
            actions = self._actions_towards(self.palm_control.joint_targets(actions)[:, None])
        actions, arm = actions.view_as(self.joint_targets), slice(NUM_ARM_JOINTS)
        targets = self._middle.addcmul(actions, self._half_range)
        if self.cfg.arm_speed is not None:
            targets[..., arm] = self.joint_targets[..., arm] + self.cfg.arm_speed * self.step_dt * actions[..., arm]
        torch.clamp(targets, self._lower, self._upper, out=self.joint_targets)
        for robot, its_targets in zip(self.robots, self.joint_targets.unbind(1), strict=True):
            robot.actuators.target_command.set_position_index(value=its_targets.contiguous())

        force = self.cfg.random_force
        renewed = torch.rand_like(self.push_probability) < self.push_probability
        new_push = force.scale * self._object_mass * torch.randn_like(self.push)
        torch.where(renewed, new_push, self.push * force.decay ** (self.step_dt / force.decay_interval), out=self.push)
        self.object.permanent_wrench_composer.set_forces_and_torques_index(forces=self.push[:, None])
        limit_spin(self.object, self.cfg.max_object_spin)

    def _actions_towards(self, targets: torch.Tensor) -> torch.Tensor:
        """Return the task's own actions that bring the joints' targets nearest to these."""
        actions, arm = (targets - self._middle) / self._half_range, slice(NUM_ARM_JOINTS)
        if self.cfg.arm_speed is not None:
            actions[..., arm] = (targets - self.joint_targets)[..., arm] / (self.cfg.arm_speed * self.step_dt)
        return actions.clamp(-self.cfg.clip_actions, self.cfg.clip_actions)

    def _describe_actions(self) -> dict[str, Action]:
        if self.palm_control is not None:
            return self.palm_control.describe()
        actions, speed = {}, self.cfg.arm_speed
        for prefix, robot in zip(("", "second_robot/"), self.robots, strict=False):
            lowest, highest = NominalJoints(robot).position_limits()
            for name, part in {"arm": slice(NUM_ARM_JOINTS), "hand": slice(NUM_ARM_JOINTS, None)}.items():
                lower, upper, joints = lowest[part], highest[part], [prefix + x for x in robot.joint_names[part]]
                action = Action("joint_position", (upper - lower) / 2, (upper + lower) / 2, joints)
                if name == "arm" and speed is not None:
                    action = Action("joint_position_from_target", speed * self.step_dt, 0.0, joints, (lower, upper))
                actions[prefix + name] = action
        return actions

    def _score_step(self, diverged: torch.Tensor) -> Score:
        cfg, now = self.cfg, self.measure()
        height, finger_distances = now.object_pose[:, 2], now.finger_distances
        terms, succeeded = self.progress.step(
            now.goal_distance.masked_fill(diverged, torch.inf),
            finger_distances,
            (height - cfg.scene.object.init_state.pos[2]).masked_fill(diverged, 0.0),
            self._joints("joint_vel"),
            self.curriculum.tolerance,
        )
        if self._grasp is not None and cfg.shaping is not None:
            self._grasp.measure()
            self.shaping_terms = {name: x - self._potentials[name] for name, x in self._grasp.potentials().items()}
        successes = self.progress.successes.clone()
        self.extras["episode_metrics"] = {"successes": successes, "lifted": self.progress.has_lifted.float()}
        self.extras["fitness"] = successes
        self.episode_length_buf.masked_fill_(succeeded, 0)
        self._before_resets(succeeded, self._next_goal)

        self.endings = {"dropped": height < cfg.fall_height, "all_goals": successes >= cfg.goal.max_successes}
        if cfg.max_fingertip_distance is not None:
            self.endings["out_of_reach"] = finger_distances.amax(dim=1) > cfg.max_fingertip_distance
        terminated = torch.stack(list(self.endings.values())).any(0)
        timed_out = self.episode_length_buf >= self.max_episode_length - 1
        ended = (terminated | timed_out | diverged) & self.is_whole
        torch.where(ended, successes, self.last_successes, out=self.last_successes)
        torch.where(ended, self.progress.tolerance, self.last_tolerances, out=self.last_tolerances)
        if (is_mastered := self.curriculum.step(self.last_successes)) is not None:
            self._before_resets(is_mastered.expand(self.num_envs), lambda _: self.curriculum.tighten())
        self.extras["log"]["Curriculum/tolerance"] = self.curriculum.tolerance
        self.extras["log"]["Curriculum/scored_tolerance"] = self.scored_tolerance.float()
        return terms, terminated, timed_out

    def _next_goal(self, env_ids: torch.Tensor) -> None:
        self._draw_goals(env_ids)
        if self.cfg.goal.returns_object:
            self._put_object_on_table(env_ids)
            self.progress.forget_grasp(env_ids)

    def _get_rewards(self) -> torch.Tensor:
        reward = super()._get_rewards()
        torch.mul(task_rewards(reward, self.extras), 0.01, out=self._observed_reward)
        return reward

    def _episode_state(self) -> list[torch.Tensor]:
        state = [self.actions, self.joint_targets, self.goal_pose, self.progress.lifted]
        return state if self.palm_control is None else [*state, self.palm_control.state]

    def _start_kinds(self) -> torch.Tensor:
        return self.object_size

    def _start_values(self) -> torch.Tensor:
        """The hand must be at the box. Then the higher the better, and once it is lifted, the nearer to the goal."""
        now = self.measure()
        values = torch.where(self.progress.lifted, 5 - now.goal_distance, now.object_pose[:, 2])
        return values.masked_fill(now.finger_distances.topk(2, largest=False).values[:, 1] > 0.1, -torch.inf)

    def _has_succeeded(self) -> torch.Tensor:
        return self.progress.successes > 0

    def _observe(self) -> Observations:
        now = self.measure()
        records = self.progress.observe(now.goal_distance, now.finger_distances)
        joint_pos = (self._joints("joint_pos") - self._middle) / self._half_range
        teacher: Observations = {}
        if self._grasp is not None:
            self._grasp.measure()
            if self._controller is not None:
                teacher[TEACHER] = {"actions": self._controller.actions(self._grasp)}
            self._potentials = self._grasp.potentials()
            if self.cfg.compact_observations:
                own: Group = {
                    "joint_pos_normalized": joint_pos,
                    "time_left": ((self.max_episode_length - self.episode_length_buf) / 100).clamp(max=1),
                    "commands": self.joint_targets if self.palm_control is None else self.palm_control.state,
                }
                return {"policy": self._grasp.observe() | own, **teacher}
        palm_quat, palm_vel = self._hands("body_link_pose_w")[:, :, 0, 3:], self._hands("body_com_vel_w")[:, :, 0]
        policy: Group = {
            "joint_pos_normalized": joint_pos,
            "joint_vel": self._joints("joint_vel"),
            "palm_pos": now.palms,
            "palm_quat_and_vel": torch.cat((palm_quat, palm_vel), dim=-1),
            "object_quat": now.object_pose[:, 3:],
            "object_vel": self.object.data.root_com_vel_w.torch,
            "palm_to_fingertips": now.fingertips - now.palms,
            "palm_to_keypoints": now.keypoints[:, None] - now.palms,
            "goal_to_keypoints": now.goal_offsets,
            "object_scale": self.object_scale,
            "closest_to_goal": records[:, :1],
            # Two arms do not see the finger records.
            "closest_fingers_and_lifted": records[:, 1:] if len(self.robots) == 1 else records[:, -1:],
            "log_steps": torch.log1p(self.episode_length_buf / 10),
            "log_successes": torch.log1p(self.progress.successes),
            "last_reward": self._observed_reward,
        }
        return {"policy": policy, **teacher}

    def _observe_student(self, policy: Group) -> Group:
        """Encoders, what follows from them, and the box's size and pose from a camera."""
        now = self.measure()
        return {
            "joint_pos_normalized": policy["joint_pos_normalized"],
            "joint_vel": self._joints("joint_vel"),
            "commands": self.joint_targets if self.palm_control is None else self.palm_control.state,
            "palm_pos": now.palms,
            "palm_to_fingertips": now.fingertips - now.palms,
            "palm_to_keypoints": now.keypoints[:, None] - now.palms,
            "object_rotation": matrix_from_quat(now.object_pose[:, 3:]),
            "goal_to_keypoints": now.goal_offsets,
            "object_scale": self.object_scale,
        }

    def _reset_idx(self, env_ids: torch.Tensor) -> None:
        super()._reset_idx(env_ids)
        noise, lower, upper = self.cfg.reset, self._lower[env_ids], self._upper[env_ids]
        anywhere = sample_uniform(lower, upper, lower.shape, self.device)
        joint_pos = self._joints("default_joint_pos")[env_ids].lerp(anywhere, noise.joint_position_noise)
        for index, robot in enumerate(self.robots):
            self.joint_targets[env_ids, index] = set_joints(
                robot, env_ids, joint_pos[:, index], noise.joint_velocity_noise
            )
        self._put_object_on_table(env_ids)
        self._draw_goals(env_ids)
        least, most = map(math.log, self.cfg.random_force.probability_range)
        self.push_probability[env_ids] = sample_uniform(least, most, (len(env_ids), 1), self.device).exp()
        self.progress.reset(env_ids)
        fill(env_ids, 0, self._observed_reward)
        if self.palm_control is not None:
            fill(env_ids, 0, self.palm_control.state)

    def _put_object_on_table(self, env_ids: torch.Tensor) -> None:
        count = len(env_ids)
        position = self.object.data.default_root_pose.torch[env_ids, :3] + self.scene.env_origins[env_ids]
        position += sample_uniform(-self._object_noise, self._object_noise, (count, 3), self.device)
        position[:, 0] += self.cfg.reset.object_side_offset * self._random_signs(count)
        orientation = random_orientation(count, self.device)
        if self.objects.meshes:  # A long one would start inside the table.
            table = self.cfg.scene.table
            depth = (matrix_from_quat(orientation)[:, 2].abs() * self.object_size[env_ids]).sum(1) / 2
            position[:, 2] = position[:, 2].maximum(table.init_state.pos[2] + table.spawn.size[2] / 2 + depth)
        place(self.object, env_ids, position, orientation)
        fill(env_ids, 0, self.push)

    def _draw_goals(self, env_ids: torch.Tensor) -> None:
        count = len(env_ids)
        position = sample_uniform(*self._goal_volume, (count, 3), self.device)
        if self.cfg.goal.either_side:
            position[:, 0] *= self._random_signs(count)
        self.goal_pose[env_ids] = torch.cat((position, random_orientation(count, self.device)), dim=1)
        if self.bucket is not None:
            pose = self.bucket.data.default_root_pose.torch[env_ids]
            pose[:, :3] = position + self.scene.env_origins[env_ids]
            pose[:, 2] -= _GOAL_ABOVE_BUCKET
            self.bucket.write_root_pose_to_sim_index(root_pose=pose, env_ids=env_ids)

    def _random_signs(self, count: int) -> torch.Tensor:
        return 2 * torch.randint(2, (count,), device=self.device) - 1
