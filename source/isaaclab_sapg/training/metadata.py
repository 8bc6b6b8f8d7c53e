"""What a robot has to know besides a policy's weights. Every value is nominal, never randomised."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from isaaclab_sapg.assets.joints import NominalJoints, for_joint
from isaaclab_sapg.core.env_hooks import action_clip, export_metadata, task_name, task_of

_ACTION_KINDS = {
    "JointPositionAction": "joint_position",
    "RelativeJointPositionAction": "joint_position_from_measured",
    "JointVelocityAction": "joint_velocity",
    "JointEffortAction": "joint_effort",
}
"""Isaac Lab's terms that a scale, an offset and a clip describe whole. A subclass may do more."""


def policy_metadata(env: Any, cfg: Mapping[str, Any], groups: Sequence[str]) -> dict[str, Any]:
    """Return plain values. ``groups`` are those that the actor reads, in its order."""
    task = task_of(env)
    found: dict[str, Any] = {"task": task_name(env)}
    if hasattr(task, "step_dt"):
        found["control_rate"] = round(1 / task.step_dt, 6)
    if hasattr(getattr(task, "scene", None), "articulations"):
        found |= _joints(task.scene.articulations)
        if hasattr(task, "observation_manager"):
            found |= {"observations": list(_observations(task)), "actions": list(_actions(task))}
    found |= export_metadata(env) | {"clip_actions": action_clip(env, cfg)}
    if "observations" in found:
        terms = found["observations"]
        found["observations"] = [term for group in groups for term in terms if term.get("group", group) == group]
    return _plain(found)


def _joints(articulations: Mapping[str, Any]) -> dict[str, list[Any]]:
    table: dict[str, list[Any]] = defaultdict(list)
    for asset_name in sorted(articulations, key="robot".__ne__):
        asset = articulations[asset_name]
        joints = NominalJoints(asset)
        table["joint_names"] += [_qualified(articulations, asset_name, joint) for joint in asset.joint_names]
        table["default_joint_pos"] += joints.default_pos
        table["joint_stiffness"] += joints.gains("stiffness")
        table["joint_damping"] += joints.gains("damping")
        table["joint_armature"] += joints.armature()
        table["joint_effort_limits"] += joints.effort_limits()
    return table


def _qualified(articulations: Mapping[str, Any], asset_name: str, joint: str) -> str:
    """Two arms have the same joints, so all but the robot's get their asset's name in front."""
    return joint if asset_name == "robot" or len(articulations) == 1 else f"{asset_name}/{joint}"


def _observations(task: Any) -> Iterator[dict[str, Any]]:
    manager, articulations = task.observation_manager, task.scene.articulations
    for group, names in manager.active_terms.items():
        cfgs, shapes = manager._group_obs_term_cfgs[group], manager.group_obs_term_dim[group]
        group_cfg = manager.cfg[group] if isinstance(manager.cfg, dict) else getattr(manager.cfg, group)
        for name, cfg, shape in zip(names, cfgs, shapes, strict=True):
            scale = 1.0 if cfg.scale is None else cfg.scale
            term = {"group": group, "name": name, "size": math.prod(map(int, shape)), "scale": scale, "clip": cfg.clip}
            term["function"] = _name_of(cfg.func)
            if cfg.history_length:
                term |= {"history_length": cfg.history_length, "history_order": group_cfg.history_order}
            if cfg.modifiers:
                term["modifiers"] = [_name_of(modifier.func) for modifier in cfg.modifiers]
            if getattr(part := cfg.params.get("asset_cfg"), "joint_names", None):
                joints = articulations[part.name].joint_names
                chosen = (
                    joints[part.joint_ids]
                    if isinstance(part.joint_ids, slice)
                    else map(joints.__getitem__, part.joint_ids)
                )
                term["joint_names"] = [_qualified(articulations, part.name, joint) for joint in chosen]
            yield term


def _actions(task: Any) -> Iterator[dict[str, Any]]:
    for name in task.action_manager.active_terms:
        term = task.action_manager.get_term(name)
        kind = _ACTION_KINDS.get(type(term).__name__)
        described = {"name": name, "kind": kind or _name_of(term), "size": term.action_dim}
        joints = getattr(term, "_joint_names", ())
        described["joint_names"] = [
            _qualified(task.scene.articulations, term.cfg.asset_name, joint) for joint in joints
        ]
        if kind:
            described |= _affine(term.cfg, task.scene.articulations[term.cfg.asset_name], joints, kind)
        yield described


def _affine(cfg: Any, asset: Any, joints: Sequence[str], kind: str) -> dict[str, Any]:
    """Return a joint action's scale, offset and clip, as Isaac Lab derives them from the configs."""

    def resolved(setting: Any, default: Any) -> Any:
        return [for_joint(setting, joint, default) for joint in joints] if isinstance(setting, Mapping) else setting

    offset = 0.0 if getattr(cfg, "use_zero_offset", False) else cfg.offset
    if getattr(cfg, "use_default_offset", False):
        start = asset.cfg.init_state
        defaults = start.joint_vel if kind == "joint_velocity" else start.joint_pos
        offset = [for_joint(defaults, joint) for joint in joints]
    clip = list(zip(*resolved(cfg.clip, (-math.inf, math.inf)), strict=True)) if cfg.clip else None
    return {"scale": resolved(cfg.scale, 1.0), "offset": resolved(offset, 0.0), "clip": clip}


def _name_of(code: Any) -> str:
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def _plain(value: Any) -> Any:
    """JSON has no infinity, so an open bound becomes float32's largest number."""
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    is_open = isinstance(value, float) and math.isinf(value)
    return math.copysign(torch.finfo(torch.float32).max, value) if is_open else value
