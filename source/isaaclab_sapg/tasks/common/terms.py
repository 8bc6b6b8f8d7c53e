"""The named parts of a task's observations and actions, and how an exported policy describes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch


class Term(NamedTuple):
    """A part of an observation that the networks read multiplied by a constant."""

    value: torch.Tensor
    """``[N, ...]``, in the units that a robot measures."""
    scale: float | torch.Tensor = 1.0
    """A positive number, or one for each entry."""


Group = dict[str, torch.Tensor | Term]
"""Terms by name, in the order in which they are joined. A bare tensor is not scaled."""

Observations = dict[str, Group]


class Action(NamedTuple):
    """Consecutive entries ``a`` of the action, which set ``offset + scale * a``."""

    kind: str
    """What they set, such as ``joint_position``."""
    scale: float | torch.Tensor
    offset: float | torch.Tensor = 0.0
    joint_names: Sequence[str] = ()
    """One for each entry, if the entries go to joints."""
    limits: tuple[torch.Tensor, torch.Tensor] | None = None
    """The lowest and the highest result."""


def joined(group: Group) -> torch.Tensor:
    """Return the scaled terms side by side. Shape ``[N, D]``."""
    parts = (term.value * term.scale if isinstance(term, Term) else term for term in group.values())
    return torch.cat([part.reshape(len(part), -1) for part in parts], dim=1)


def describe_observations(groups: Mapping[str, Group], limit: float | None) -> list[dict[str, Any]]:
    """``limit`` bounds the scaled terms. It becomes a clip before the scale, which is where Isaac Lab has its."""
    described = []
    for group, terms in groups.items():
        for name, term in terms.items():
            value, scale = term if isinstance(term, Term) else Term(term)
            clip = None if limit is None else (-limit / scale, limit / scale)
            described.append({"group": group, "name": name, "size": value[0].numel(), "scale": scale, "clip": clip})
    return described


def describe_actions(actions: Mapping[str, Action]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "kind": action.kind,
            "size": len(action.joint_names) or torch.as_tensor(action.scale).numel(),
            "joint_names": list(action.joint_names),
            "scale": action.scale,
            "offset": action.offset,
            "clip": action.limits,
        }
        for name, action in actions.items()
    ]
