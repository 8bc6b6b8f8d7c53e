"""Small steps that several tasks take."""

from __future__ import annotations

from typing import Any

import torch
import warp as wp
from isaaclab.utils.math import quat_apply
from isaaclab.utils.string import resolve_matching_names


def weighted(terms: dict[str, torch.Tensor], weights: Any, scale: float = 1.0) -> dict[str, torch.Tensor]:
    """Multiply each reward term by the setting of its name in ``weights``, and by ``scale``."""
    return {name: scale * getattr(weights, name) * term for name, term in terms.items()}


def floored(terms: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Add the reward term that keeps the sum of ``terms`` from going below zero, or renew it."""
    terms = {name: term for name, term in terms.items() if name != "floor"}
    return {**terms, "floor": -torch.stack(list(terms.values())).sum(0).clamp(max=0)}


def place(asset: Any, env_ids: torch.Tensor, position: torch.Tensor, orientation: torch.Tensor) -> None:
    """Put an asset's root at rest at a pose in the world."""
    asset.write_root_pose_to_sim_index(root_pose=torch.cat((position, orientation), dim=1), env_ids=env_ids)
    asset.write_root_velocity_to_sim_index(root_velocity=position.new_zeros(len(env_ids), 6), env_ids=env_ids)


def set_joints(robot: Any, env_ids: torch.Tensor, position: torch.Tensor, speed_noise: float = 0.0) -> torch.Tensor:
    """Put the joints at ``position``, within their limits, with speeds uniform in ±``speed_noise``. Return it."""
    position = position.clamp(*robot.data.joint_pos_limits.torch[env_ids].unbind(-1))
    velocity = torch.empty_like(position).uniform_(-speed_noise, speed_noise)
    robot.write_joint_position_to_sim_index(position=position, env_ids=env_ids)
    robot.write_joint_velocity_to_sim_index(velocity=velocity, env_ids=env_ids)
    return position


def limit_spin(body: Any, limit: float) -> None:
    """Slow a rigid object down to ``limit`` [rad/s] wherever it turns faster."""
    velocity = body.data.root_com_vel_w.torch.clone()
    excess = velocity[:, 3:].norm(dim=1) / limit
    velocity[:, 3:] /= excess.clamp(min=1)[:, None]
    body.write_root_com_velocity_to_sim_mask(root_velocity=velocity, env_mask=wp.from_torch(excess > 1))


def attached_points(pose: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    """Return where points ``[..., K, 3]`` that are fixed in the frames ``pose`` (``[..., K or 1, 7]``) are."""
    return pose[..., :3] + quat_apply(pose[..., 3:].expand(*offsets.shape[:-1], 4), offsets)


def body_ids(owner: Any, names: str | list[str]) -> torch.Tensor:
    """Return the indices of an asset's or sensor's bodies that match these patterns, in the patterns' order."""
    return torch.tensor(resolve_matching_names(names, owner.body_names, preserve_order=True)[0], device=owner.device)


def resampled(values: torch.Tensor, count: int) -> torch.Tensor:
    """Spread one value per environment evenly over another number of environments."""
    return values[torch.arange(count) * len(values) // count]
