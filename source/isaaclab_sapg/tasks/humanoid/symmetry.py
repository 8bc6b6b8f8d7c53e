"""Humanoid's left-right symmetry, for rsl_rl's ``algorithm.symmetry_cfg``."""

from __future__ import annotations

from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from tensordict import TensorDict

from isaaclab_sapg.assets.humanoid import HUMANOID
from isaaclab_sapg.core.validation import InputError


class _Reflection(NamedTuple):
    """Entry ``i`` of the mirror image is ``signs[i]`` times entry ``sources[i]`` of the original."""

    sources: tuple[int, ...]
    signs: tuple[int, ...]


def _in_place(*signs: int) -> _Reflection:
    return _Reflection(tuple(range(len(signs))), signs)


def _joined(*parts: _Reflection) -> _Reflection:
    starts = accumulate((len(part.signs) for part in parts), initial=0)
    sources = tuple(start + source for start, part in zip(starts, parts, strict=False) for source in part.sources)
    return _Reflection(sources, tuple(sign for part in parts for sign in part.signs))


def _of_joints() -> _Reflection:
    """Each joint takes the value of its twin on the other side. The sign changes where both turn about one axis."""
    names = [joint.name for joint in HUMANOID.movable_joints]
    twins = [name.replace("left", "right") if "left" in name else name.replace("right", "left") for name in names]
    signs = (-1 if name.endswith(("abdomen_z", "abdomen_x", "ankle_x")) else 1 for name in names)
    return _Reflection(tuple(names.index(twin) for twin in twins), tuple(signs))


_LINEAR, _ANGULAR = (1, -1, 1), (-1, 1, -1)
_JOINTS = _of_joints()
_POLICY = _joined(
    _in_place(1),  # base_height
    _in_place(*_LINEAR),  # base_lin_vel
    _in_place(*_ANGULAR),  # base_ang_vel
    _in_place(-1, -1, -1),  # base_yaw_roll, base_angle_to_target
    _in_place(1, 1),  # base_up_proj, base_heading_proj
    *[_JOINTS] * 3,  # joint_pos_normalized, joint_vel, joint_effort
    _Reflection((*range(6, 12), *range(6)), (*_LINEAR, *_ANGULAR) * 2),  # foot_wrenches
    _JOINTS,  # last_action
)


@cache
def _on_device(reflection: _Reflection, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.tensor(reflection.sources, device=device), torch.tensor(reflection.signs, device=device)


def _with_images(rows: torch.Tensor, reflection: _Reflection) -> torch.Tensor:
    sources, signs = _on_device(reflection, rows.device)
    return torch.cat((rows, rows[:, sources] * signs))


def mirror(
    env: Any, obs: TensorDict | None = None, actions: torch.Tensor | None = None
) -> tuple[TensorDict | None, torch.Tensor | None]:
    """Return the rows that were given, followed by their mirror images. The mirror is the plane y = 0."""
    sizes = {} if obs is None else {name: group.shape[-1] for name, group in obs.items()}
    if actions is not None:
        sizes["actions"] = actions.shape[-1]
    if not sizes.items() <= {"policy": len(_POLICY.signs), "actions": len(_JOINTS.signs)}.items():
        raise InputError(
            f"Humanoid's symmetry knows only that task's own observations and actions, and this one has {sizes}."
            " Pass agent.algorithm.symmetry_cfg=none."
        )
    if obs is not None:
        obs = TensorDict({"policy": _with_images(obs["policy"], _POLICY)}, [2 * len(obs)], device=obs.device)
    return obs, None if actions is None else _with_images(actions, _JOINTS)
