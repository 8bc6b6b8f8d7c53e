"""Small steps that several tasks take."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import torch
import warp as wp
from isaaclab.utils.string import resolve_matching_names


def weighted(terms: dict[str, torch.Tensor], weights: Any, scale: float = 1.0) -> dict[str, torch.Tensor]:
    """Multiply each reward term by the setting of its name in ``weights``, and by ``scale``."""
    values = torch.stack(list(terms.values()))
    factors = _on_device(tuple(scale * getattr(weights, name) for name in terms), values.device)
    return dict(zip(terms, factors[:, None] * values, strict=True))


@lru_cache
def _on_device(numbers: tuple[float, ...], device: torch.device) -> torch.Tensor:
    return torch.tensor(numbers, device=device)


def fill(env_ids: torch.Tensor, value: float, *tensors: torch.Tensor) -> None:
    """Set these rows of every tensor. ``tensor[env_ids] = value`` would wait for a GPU, to upload the value."""
    rows = env_ids.long()
    for tensor in tensors:
        tensor.index_fill_(0, rows, value)


def floored(terms: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Add the reward term that keeps the sum of ``terms`` from going below zero, or renew it."""
    terms = {name: term for name, term in terms.items() if name != "floor"}
    return {**terms, "floor": -torch.stack(list(terms.values())).sum(0).clamp(max=0)}


def length(vectors: torch.Tensor) -> torch.Tensor:
    """Return the lengths ``[N, 1]`` of vectors ``[N, K]``."""
    return vectors.norm(dim=1, keepdim=True)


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
    spin = velocity[:, 3:]
    excess = spin.norm(dim=1) / limit
    spin /= excess.clamp(min=1)[:, None]
    body.write_root_com_velocity_to_sim_mask(root_velocity=velocity, env_mask=wp.from_torch(excess > 1))


def attached_points(pose: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    """Return where points ``[..., K, 3]`` that are fixed in the frames ``pose`` (``[..., K or 1, 7]``) are."""
    position, axis, w = pose.split((3, 3, 1), dim=-1)
    # A quaternion (u, w) turns v into v + 2 u × (u × v + w v).
    turn = torch.linalg.cross(axis, torch.linalg.cross(axis, offsets).addcmul(w, offsets))
    return (position + offsets).add(turn, alpha=2)


def body_ids(owner: Any, names: str | list[str]) -> torch.Tensor:
    """Return the indices of an asset's or sensor's bodies that match these patterns, in the patterns' order."""
    return torch.tensor(resolve_matching_names(names, owner.body_names, preserve_order=True)[0], device=owner.device)
