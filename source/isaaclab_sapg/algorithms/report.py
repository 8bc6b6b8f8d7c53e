"""The figures of one iteration, as plain numbers for the logger."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from isaaclab_sapg.core.distributed import averaged

LEADER = 0
"""The policy that is deployed."""
LENGTH = "episode_length"


@dataclass
class Report:
    scalars: dict[str, float] = field(default_factory=dict)
    """By tag. Their number does not depend on the number of policies."""
    per_policy: dict[str, list[float]] = field(default_factory=dict)
    """Each policy's return and task metrics. NaN until it has finished an episode."""
    details: dict[str, list[float]] = field(default_factory=dict)
    """Each policy's episode length and action noise."""
    leader_coverage: float = 0.0
    """The share of the leader's environments that have finished one."""
    kl_matrix: torch.Tensor | None = None
    """``[M, M]``, on the host, in the iterations that measure it."""
    births: list[Any] = field(default_factory=list)
    """All replacements of a policy so far, in the iterations that have one."""

    def add(self, scalars: Mapping[str, torch.Tensor | float]) -> None:
        """Take scalars by their tags. Tensors are averaged over the ranks."""
        tensors = {tag: averaged(value) for tag, value in scalars.items() if isinstance(value, torch.Tensor)}
        self.scalars |= {tag: x for tag, x in scalars.items() if not isinstance(x, torch.Tensor)} | to_floats(tensors)

    def add_results(self, per_policy: dict[str, torch.Tensor], leader_coverage: float) -> None:
        """Take each policy's episode results, and summarise them as the leader's and the followers' range."""
        self.leader_coverage = self.scalars["Ensemble/coverage"] = leader_coverage
        self.per_policy = {name: means.tolist() for name, means in per_policy.items()}
        if LENGTH in self.per_policy:
            self.details[LENGTH] = self.per_policy.pop(LENGTH)
        for name, means in self.per_policy.items():
            if not math.isnan(means[LEADER]):
                self.scalars[f"Ensemble/leader_{name}"] = means[LEADER]
            if followers := [mean for mean in means[1:] if not math.isnan(mean)]:
                for label, pick in (("min", min), ("median", statistics.median), ("max", max)):
                    self.scalars[f"Followers/{name}_{label}"] = pick(followers)

    def add_kl_matrix(self, matrix: torch.Tensor) -> None:
        """Take the divergences between policies."""
        self.kl_matrix = matrix.cpu()
        self.scalars["Ensemble/kl_to_leader"] = self.kl_matrix[1:, LEADER].mean().item()
        self.scalars["Ensemble/kl_max"] = self.kl_matrix.max().item()


def to_floats(values: Mapping[str, torch.Tensor]) -> dict[str, float]:
    """Read scalars back from the device, all at once."""
    return dict(zip(values, torch.stack(list(values.values())).tolist(), strict=True)) if values else {}
