"""Reward shaping: the learner gets another reward than the task's, and every logged score stays the task's."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from isaaclab.utils import configclass

from isaaclab_sapg.core.validation import check_choice

from .helpers import weighted


@configclass
class ShapingCfg:
    """A task's subclass adds a weight for each of its shaping terms."""

    scales: dict[str, float] = {}
    """What the learner gets of each of the task's own terms. A term that is not named counts in full."""


def shaping_reward(
    cfg: ShapingCfg, task_terms: Mapping[str, torch.Tensor], shaping_terms: dict[str, torch.Tensor]
) -> torch.Tensor:
    """Return the learner's reward minus the task's. Only ``task_terms`` have their weights already."""
    parts = list(weighted(shaping_terms, cfg).values()) if shaping_terms else []
    for name, scale in cfg.scales.items():
        check_choice("env.shaping.scales", name, task_terms)
        parts.append((scale - 1) * task_terms[name])
    return sum(parts, torch.zeros_like(next(iter(task_terms.values()))))
