"""The parkour task's reward, as tensor code with no simulator."""

from __future__ import annotations

from typing import NamedTuple

import torch

from isaaclab_sapg.tasks.common.helpers import floored, weighted

from .env_cfg import ParkourEnvCfg

FOOT_CONTACT_FORCE = 2.0
_COLLISION_FORCE = 0.1
_FIRST_EDGE_LEVEL = 4


class Motion(NamedTuple):
    """What is compared from one control step to the next. All are ``[N, 12]``, with each leg's hip first."""

    actions: torch.Tensor
    torques: torch.Tensor
    joint_vel: torch.Tensor


class Situation(NamedTuple):
    """What a step is scored on."""

    to_waypoint: torch.Tensor  # [N, 2], in the world's axes
    heading: torch.Tensor  # [N]
    world_velocity: torch.Tensor  # [N, 3]
    commanded_speed: torch.Tensor  # [N]
    velocity: torch.Tensor  # [N, 3], like the next two in the trunk's frame
    angular_velocity: torch.Tensor
    gravity: torch.Tensor
    joint_offsets: torch.Tensor  # [N, 12], from the stance
    body_forces: torch.Tensor  # [N, 9, 3], on the trunk, thighs and calves
    foot_forces: torch.Tensor  # [N, 4, 3]
    feet_near_edge: torch.Tensor  # [N, 4]
    on_flat: torch.Tensor  # [N]
    level: torch.Tensor  # [N]


def heading_error(offset: torch.Tensor, heading: torch.Tensor) -> torch.Tensor:
    """Return the direction of ``offset`` ``[..., 2]`` minus the heading. As in the original, it is not wrapped."""
    return torch.atan2(offset[..., 1], offset[..., 0]) - heading


def roll_and_pitch(gravity: torch.Tensor) -> torch.Tensor:
    """Return the trunk's first two Euler angles ``[N, 2]``, from the direction of gravity ``[N, 3]`` in its frame."""
    up = -gravity
    return torch.stack((torch.atan2(up[:, 1], up[:, 2]), torch.atan2(gravity[:, 0], up[:, 1:].norm(dim=1))), dim=1)


def reward_terms(cfg: ParkourEnvCfg, now: Situation, motion: Motion, before: Motion) -> dict[str, torch.Tensor]:
    """Return one step's terms."""
    dt = cfg.sim.dt * cfg.decimation
    approach = (torch.nn.functional.normalize(now.to_waypoint, dim=1) * now.world_velocity[:, :2]).sum(1)
    feet_down = now.foot_forces.norm(dim=-1) > FOOT_CONTACT_FORCE
    terms = {
        "progress": (approach / now.commanded_speed).clamp(max=1),
        "heading": (-heading_error(now.to_waypoint, now.heading).abs()).exp(),
        "vertical_speed": now.velocity[:, 2].square() * torch.where(now.on_flat, 1.0, 0.5),
        "roll_pitch_rate": now.angular_velocity[:, :2].square().sum(1),
        "tilt": now.gravity[:, :2].square().sum(1) * now.on_flat,
        "joint_acceleration": ((motion.joint_vel - before.joint_vel) / dt).square().sum(1),
        "collision": (now.body_forces.norm(dim=-1) > _COLLISION_FORCE).sum(1),
        "action_change": (motion.actions - before.actions).norm(dim=1),
        "torque_change": (motion.torques - before.torques).square().sum(1),
        "torque": motion.torques.square().sum(1),
        "hip_error": now.joint_offsets[:, ::3].square().sum(1),
        "joint_error": now.joint_offsets.square().sum(1),
        "stumble": (now.foot_forces[..., :2].norm(dim=-1) > 4 * now.foot_forces[..., 2].abs()).any(dim=1),
        "edge": (feet_down & now.feet_near_edge).sum(1) * (now.level >= _FIRST_EDGE_LEVEL),
    }
    return floored(weighted(terms, cfg.rewards, dt))
