"""Shuffles training rows into minibatches. Each gets its share of every kind of row, in the kinds' order."""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

import torch

from .network import Feed
from .rollout import Rollout
from .rows import Rows, Targets


class Minibatch(NamedTuple):
    """Rows with the shape ``[R]``, or ``[T, R]`` for recurrent networks, which train on whole windows."""

    actor_feed: Feed
    critic_feed: Feed | None
    """The rows of a separate critic: all but the coupling rows."""
    actions: torch.Tensor
    behaviour_log_probs: torch.Tensor
    behaviour: tuple[torch.Tensor, torch.Tensor]
    """The rollout's action mean and standard deviation, for the own rows."""
    targets: Targets
    num_own: int
    num_ppo: int
    """Along the last axis, own rows end at ``num_own`` and relabelled rows at ``num_ppo``. Coupling rows follow."""
    coupling_weight: float


def make_minibatches(rollout: Rollout, rows: Rows, count: int, rng: torch.Generator) -> list[Minibatch]:
    """Shuffle once and gather ``count`` minibatches, which every epoch reuses. No row is dropped."""
    offsets = [0, *accumulate(rows.counts)]
    if rollout.is_recurrent:
        orders = [
            torch.randperm(size, generator=rng) + start for size, start in zip(rows.counts, offsets, strict=False)
        ]
    else:
        positions = torch.arange(rows.targets.values.numel(), device=rollout.device).view(rollout.num_steps, -1)
        orders = [part.flatten() for part in positions.split(list(rows.counts), dim=1)]
        orders = [order[torch.randperm(len(order), device=rollout.device)] for order in orders]
    shares = zip(*(order.tensor_split(count) for order in orders), strict=True)
    return [_gather(rollout, rows, torch.cat(kinds), len(kinds[0]), len(kinds[0]) + len(kinds[1])) for kinds in shares]


def _gather(rollout: Rollout, rows: Rows, picks: torch.Tensor, num_own: int, num_ppo: int) -> Minibatch:
    """``picks`` are windows, on the host, if the network is recurrent, and otherwise flat row positions."""
    device, width = rollout.device, len(rows.envs)
    if rollout.is_recurrent:
        steps, windows = torch.arange(rollout.num_steps, device=device)[:, None], picks.to(device)
    else:
        steps, windows = picks // width, picks % width
    in_storage = steps * rollout.num_envs + rows.envs.to(device)[windows]
    in_rows = steps * width + windows

    def feed(trunk: int, stop: int | None) -> Feed:
        if rollout.is_recurrent:
            return rollout.windows(trunk, rows.envs[picks[:stop]], rows.policy_ids[picks[:stop]])
        return Feed(
            _take(rollout.inputs[trunk], in_storage[:stop]), rows.policy_ids.to(device)[windows[:stop]], None, None
        )

    own = in_storage[..., :num_own]
    return Minibatch(
        actor_feed=feed(0, None),
        critic_feed=feed(1, num_ppo) if len(rollout.inputs) > 1 else None,
        actions=_take(rollout.actions, in_storage),
        behaviour_log_probs=_take(rollout.log_probs, in_storage),
        behaviour=(_take(rollout.means, own), _take(rollout.stds, own)),
        targets=Targets(*(_take(field, in_rows) for field in rows.targets)),
        num_own=num_own,
        num_ppo=num_ppo,
        coupling_weight=rows.coupling_weight,
    )


def _take(steps: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    return steps.flatten(0, 1).index_select(0, positions.flatten()).unflatten(0, positions.shape)
