"""Gives each parkour robot a body of its own."""

from __future__ import annotations

from typing import Any

import torch
from isaaclab.envs import mdp

from isaaclab_sapg.tasks.common.randomization import apply_event, randomize_friction

from .env_cfg import RandomizationCfg


def randomize_robot(env: Any, cfg: RandomizationCfg) -> torch.Tensor:
    """Return what was drawn, ``[N, 29]``: added mass, centre-of-mass shift, friction, and gain factors less 1."""
    # Isaac Lab's terms know every backend, but do not tell what they drew. So that is read from the robot.
    mass, com, gains = _read(env)
    shift = dict.fromkeys("xyz", (-cfg.com_offset, cfg.com_offset))
    masses: dict[str, Any] = {"mass_distribution_params": cfg.added_mass_range, "operation": "add", "min_mass": 1e-6}
    factors: dict[str, Any] = dict.fromkeys(
        ("stiffness_distribution_params", "damping_distribution_params"), cfg.gain_range
    )
    apply_event(mdp.randomize_rigid_body_mass, env, body="trunk", **masses)
    apply_event(mdp.randomize_rigid_body_com, env, body="trunk", com_range=shift)
    apply_event(mdp.randomize_actuator_gains, env, operation="scale", **factors)
    new_mass, new_com, new_gains = _read(env)
    return torch.cat(
        (new_mass - mass, new_com - com, randomize_friction(env, cfg.friction_range, ["robot"]), new_gains / gains - 1),
        dim=1,
    )


def _read(env: Any) -> list[torch.Tensor]:
    """Return copies of the trunk's mass and centre of mass, and of all stiffnesses and dampings."""
    data, trunk = env.robot.data, env.robot.body_names.index("trunk")
    gains = torch.cat((data.joint_stiffness.torch, data.joint_damping.torch), dim=1)
    values = data.body_mass.torch[:, trunk, None], data.body_com_pose_b.torch[:, trunk, :3], gains
    return [value.to(env.device).clone() for value in values]
