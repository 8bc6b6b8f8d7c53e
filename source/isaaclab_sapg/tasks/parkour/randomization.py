"""Gives each parkour robot a body of its own."""

from __future__ import annotations

from typing import Any

import torch
from isaaclab.envs import mdp
from isaaclab.managers import EventTermCfg, SceneEntityCfg

from .env_cfg import RandomizationCfg

_FRICTION_LEVELS = 64


def randomize_robot(env: Any, cfg: RandomizationCfg) -> torch.Tensor:
    """Return what was drawn, ``[N, 29]``: added mass, centre-of-mass shift, friction, and gain factors less 1."""
    # Isaac Lab's terms know every backend, but do not tell what they drew. So that is read from the robot.
    mass, com, gains = _read(env)
    shift = dict.fromkeys("xyz", (-cfg.com_offset, cfg.com_offset))
    masses: dict[str, Any] = {"mass_distribution_params": cfg.added_mass_range, "operation": "add", "min_mass": 1e-6}
    factors: dict[str, Any] = dict.fromkeys(
        ("stiffness_distribution_params", "damping_distribution_params"), cfg.gain_range
    )
    _apply(mdp.randomize_rigid_body_mass, env, body="trunk", **masses)
    _apply(mdp.randomize_rigid_body_com, env, body="trunk", com_range=shift)
    _apply(mdp.randomize_actuator_gains, env, operation="scale", **factors)
    new_mass, new_com, new_gains = _read(env)
    return torch.cat((new_mass - mass, new_com - com, _randomize_friction(env, cfg), new_gains / gains - 1), dim=1)


def _read(env: Any) -> list[torch.Tensor]:
    """Return copies of the trunk's mass and centre of mass, and of all stiffnesses and dampings."""
    data, trunk = env.robot.data, env.robot.body_names.index("trunk")
    gains = torch.cat((data.joint_stiffness.torch, data.joint_damping.torch), dim=1)
    values = data.body_mass.torch[:, trunk, None], data.body_com_pose_b.torch[:, trunk, :3], gains
    return [value.to(env.device).clone() for value in values]


def _randomize_friction(env: Any, cfg: RandomizationCfg) -> torch.Tensor:
    """Return each robot's friction. Shape ``[N, 1]``."""
    choices = torch.randint(_FRICTION_LEVELS, (env.num_envs,), device=env.device)
    frictions = torch.linspace(*cfg.friction_range, _FRICTION_LEVELS, device=env.device)
    for choice in choices.unique():
        _set_friction(env, (choices == choice).nonzero().squeeze(1), frictions[choice].item())
    return frictions[choices, None]


def _set_friction(env: Any, env_ids: torch.Tensor, friction: float) -> None:
    """The term would draw for each shape. With one-point ranges, a whole robot gets a single value."""
    ranges: dict[str, Any] = dict.fromkeys(("static_friction_range", "dynamic_friction_range"), (friction, friction))
    rest: dict[str, Any] = {"restitution_range": (0.0, 0.0), "num_buckets": 1, "make_consistent": False}
    _apply(mdp.randomize_rigid_body_material, env, env_ids, **ranges, **rest)


def _apply(term: Any, env: Any, env_ids: torch.Tensor | None = None, body: str | None = None, **params: Any) -> None:
    """Run an event term once, without an event manager."""
    params["asset_cfg"] = SceneEntityCfg("robot", body_names=body)
    params["asset_cfg"].resolve(env.scene)
    term(EventTermCfg(func=term, mode="startup", params=params), env)(env, env_ids, **params)
