"""Rewards and episode ends of the Franka tasks. Each rule returns its terms, its successes and its terminations."""

from __future__ import annotations

from typing import NamedTuple

import torch

from isaaclab_sapg.tasks.common.helpers import weighted

from .env_cfg import TABLE_TOP, FrankaPushEnvCfg, FrankaStackEnvCfg

Outcome = tuple[dict[str, torch.Tensor], torch.Tensor, torch.Tensor]

_STACK_TOLERANCE = 0.02
_RELEASE_DISTANCE = 0.04


class Layout(NamedTuple):
    """Positions from the environment's origin [m]."""

    cube: torch.Tensor  # [N, 3]
    target: torch.Tensor  # [N, 3]
    hand: torch.Tensor  # [N, 3, 3]: the grip point, then the two fingertips


def _closeness(distance: torch.Tensor) -> torch.Tensor:
    return 1 - (10 * distance).tanh()


def stack_rule(cfg: FrankaStackEnvCfg, now: Layout) -> Outcome:
    cube_side, target_side = cfg.scene.object.spawn.size[2], cfg.scene.target.spawn.size[2]
    height, to_hand = now.cube[:, 2] - TABLE_TOP, (now.hand - now.cube[:, None]).norm(dim=-1)
    to_top = now.target - now.cube
    to_top[:, 2] += (cube_side + target_side) / 2
    lifted = height > cfg.lift_height
    align = lifted * _closeness(to_top.norm(dim=1))
    stacked = (
        (to_top[:, :2].norm(dim=1) < _STACK_TOLERANCE)
        & ((height - target_side - cube_side / 2).abs() < _STACK_TOLERANCE)
        & (to_hand[:, 0] > _RELEASE_DISTANCE)
    )
    terms = {"reach": _closeness(to_hand.mean(1)).maximum(align), "lift": lifted, "align": align}
    terms = {name: term * ~stacked for name, term in terms.items()} | {"stack": stacked}
    return weighted(terms, cfg.rewards), stacked, stacked


def push_rule(cfg: FrankaPushEnvCfg, now: Layout, steps_left: torch.Tensor) -> Outcome:
    distance = (now.target - now.cube)[:, :2].norm(dim=1)
    arrived, lifted = distance < cfg.tolerance, now.cube[:, 2] - TABLE_TOP > cfg.lift_height
    failed = (lifted | (steps_left <= 0)) & ~arrived
    terms = {
        "closeness": _closeness(distance) * ~(arrived | failed),
        "success": steps_left * arrived,
        "failure": (_closeness(distance) - 1) * failed,
    }
    return weighted(terms, cfg.rewards), arrived, arrived | lifted
