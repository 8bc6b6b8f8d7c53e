"""Gives each parkour robot a body of its own."""

from __future__ import annotations

from typing import Any

import torch
from isaaclab.envs import mdp
from isaaclab.managers import EventTermCfg, SceneEntityCfg
from isaaclab.utils.math import sample_uniform

from .env_cfg import RandomizationCfg

_FRICTION_LEVELS = 64


def randomize_robot(env: Any, cfg: RandomizationCfg) -> torch.Tensor:
    """Return what was drawn, ``[N, 29]``: added mass, centre-of-mass shift, friction, and gain factors less 1."""
    robot, count, device = env.robot, env.num_envs, env.device
    trunk = robot.body_names.index("trunk")

    added_mass = sample_uniform(*cfg.added_mass_range, (count, 1), device)
    masses, inertias = (x.torch.to(device).clone() for x in (robot.data.body_mass, robot.data.body_inertia))
    inertias[:, trunk] *= 1 + added_mass / masses[:, trunk, None]
    masses[:, trunk, None] += added_mass
    robot.set_masses_index(masses=masses)
    robot.set_inertias_index(inertias=inertias)

    shift = sample_uniform(-cfg.com_offset, cfg.com_offset, (count, 3), device)
    coms = robot.data.body_com_pose_b.torch.to(device).clone()
    coms[:, trunk, :3] += shift
    robot.set_coms_index(coms=coms)

    gains = sample_uniform(*cfg.gain_range, (2, count, robot.num_joints), device)
    robot.write_joint_stiffness_to_sim_index(stiffness=gains[0] * robot.data.joint_stiffness.torch.to(device))
    robot.write_joint_damping_to_sim_index(damping=gains[1] * robot.data.joint_damping.torch.to(device))

    choices = torch.randint(_FRICTION_LEVELS, (count,), device=device)
    frictions = torch.linspace(*cfg.friction_range, _FRICTION_LEVELS, device=device)
    for choice in choices.unique():
        _set_friction(env, (choices == choice).nonzero().squeeze(1), frictions[choice].item())
    return torch.cat((added_mass, shift, frictions[choices, None], *(gains - 1)), dim=1)


def _set_friction(env: Any, env_ids: torch.Tensor, friction: float) -> None:
    """Isaac Lab's term knows every backend, but draws for each shape and keeps quiet. One-point ranges tame it."""
    params = {
        "asset_cfg": SceneEntityCfg("robot"),
        "static_friction_range": (friction, friction),
        "dynamic_friction_range": (friction, friction),
        "restitution_range": (0.0, 0.0),
        "num_buckets": 1,
        "make_consistent": False,
    }
    term = mdp.randomize_rigid_body_material
    term(EventTermCfg(func=term, mode="startup", params=params), env)(env, env_ids, **params)
