"""The humanoid tasks' rewards. ``upright`` is the vertical component of the torso's z axis."""

from __future__ import annotations

from typing import NamedTuple

import torch

from isaaclab_sapg.tasks.common.helpers import weighted

from .env_cfg import HumanoidEnvCfg, HumanoidRunEnvCfg

_LIMIT_ZONE = 0.02
"""The outer share of a joint's half range that costs."""


class Stride(NamedTuple):
    """What the Humanoid task scores. Shapes are ``[N]`` and ``[N, J]``."""

    speed: torch.Tensor
    """Towards the target [m/s]."""
    upright: torch.Tensor
    heading: torch.Tensor
    """The cosine between the torso's x axis and the way to the target."""
    actions: torch.Tensor
    joint_pos: torch.Tensor
    """From -1 to 1 over each joint's range."""
    joint_vel: torch.Tensor
    fell: torch.Tensor


def humanoid_terms(cfg: HumanoidEnvCfg, now: Stride, gears: torch.Tensor) -> dict[str, torch.Tensor]:
    """Return one step's terms of the Humanoid task."""
    strength = gears / gears.max()
    terms = {
        "progress": now.speed,
        "alive": torch.ones_like(now.speed),
        "upright": now.upright > 0.93,
        "heading": (now.heading / 0.8).clamp(max=1),
        "action": now.actions.square().sum(1),
        "power": (strength * (now.actions * 0.1 * now.joint_vel).abs()).sum(1),
        "joint_limits": (strength * (now.joint_pos.abs() - 1 + _LIMIT_ZONE).clamp(min=0) / _LIMIT_ZONE).sum(1),
    }
    return weighted({name: term * ~now.fell for name, term in terms.items()} | {"fall": now.fell}, cfg.rewards)


def run_reward(
    cfg: HumanoidRunEnvCfg, head_height: torch.Tensor, upright: torch.Tensor, speed: torch.Tensor, actions: torch.Tensor
) -> torch.Tensor:
    """Return HumanoidRun's reward, a product of four factors between 0 and 1."""
    stand = 0.1 ** ((cfg.stand_height - head_height).clamp(min=0) / (cfg.stand_height / 4)).square()
    effort = (4 + (1 - actions.square()).clamp(min=0).mean(1)) / 5
    move = (1 + 5 * (speed / cfg.run_speed).clamp(max=1)) / 6
    return stand * ((upright + 1) / 1.9).clamp(0, 1) * effort * move
