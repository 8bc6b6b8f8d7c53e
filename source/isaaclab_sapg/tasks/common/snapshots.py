"""The state of each environment's episode as one row of numbers, which any other environment can take on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch


def snapshot(scene: Any, task_state: Sequence[torch.Tensor], env_ids: torch.Tensor | slice) -> torch.Tensor:
    """Return ``[n, D]``: the assets' states from each environment's origin, and then the task's ``[N, ...]``."""
    origins, parts = scene.env_origins[env_ids], []
    for asset in _free_assets(scene):
        pose = asset.data.root_link_pose_w.torch[env_ids]
        parts += [pose[:, :3] - origins, pose[:, 3:], asset.data.root_com_vel_w.torch[env_ids]]
    for robot in scene.articulations.values():
        parts += [robot.data.joint_pos.torch[env_ids], robot.data.joint_vel.torch[env_ids]]
    return torch.cat([*parts, *(x[env_ids].reshape(len(origins), -1).float() for x in task_state)], dim=1)


def restore(scene: Any, task_state: Sequence[torch.Tensor], env_ids: torch.Tensor, rows: torch.Tensor) -> None:
    """Write rows of :func:`snapshot` into these environments."""

    def take(width: int) -> torch.Tensor:
        nonlocal rows
        part, rows = rows.tensor_split([width], dim=1)
        return part.contiguous()

    for asset in _free_assets(scene):
        pose = torch.cat((take(3) + scene.env_origins[env_ids], take(4)), dim=1)
        asset.write_root_pose_to_sim_index(root_pose=pose, env_ids=env_ids)
        velocity = take(6)
        if not _is_kinematic(asset):
            asset.write_root_velocity_to_sim_index(root_velocity=velocity, env_ids=env_ids)
    for robot in scene.articulations.values():
        robot.write_joint_position_to_sim_index(position=take(robot.num_joints), env_ids=env_ids)
        robot.write_joint_velocity_to_sim_index(velocity=take(robot.num_joints), env_ids=env_ids)
    for tensor in task_state:
        tensor[env_ids] = take(tensor[0].numel()).view(-1, *tensor.shape[1:]).to(tensor.dtype)


def _free_assets(scene: Any) -> list[Any]:
    return [*(x for x in scene.articulations.values() if not x.is_fixed_base), *scene.rigid_objects.values()]


def _is_kinematic(asset: Any) -> bool:
    properties = getattr(asset.cfg.spawn, "rigid_props", None)
    parts = properties if isinstance(properties, list) else [properties]
    return any(getattr(part, "kinematic_enabled", False) for part in parts)
