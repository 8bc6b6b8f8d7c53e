"""Shuffles training rows into minibatches. Each gets its share of every kind of row, in the kinds' order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch

from isaaclab_sapg.ensemble.config.settings import AlgorithmCfg
from isaaclab_sapg.ensemble.models.actor_critic import Feed
from isaaclab_sapg.ensemble.models.recurrence import take
from isaaclab_sapg.ensemble.storage.pieces import count_pieces
from isaaclab_sapg.ensemble.storage.rollout import Rollout
from isaaclab_sapg.ensemble.storage.rows import Rows, Targets, standardize_advantages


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
    weights: torch.Tensor
    """Of the own and relabelled rows: 1 and λ."""
    num_own: int
    num_ppo: int
    """Along the last axis, own rows end at ``num_own`` and relabelled rows at ``num_ppo``. Coupling rows follow."""
    coupling_weight: float


class Step(NamedTuple):
    """The minibatch of one gradient step, in the pieces that pass through the network one after another."""

    pieces: list[Minibatch]
    num_own: int
    num_ppo: int
    """Of all pieces together."""


def make_steps(rollout: Rollout, rows: Rows, cfg: AlgorithmCfg, rng: torch.Generator, loop: bool) -> list[Step]:
    """Shuffle once and gather the minibatches, which every epoch reuses. No row is dropped."""
    offsets = [0, *accumulate(rows.counts)]
    if rollout.is_recurrent:
        orders = [
            torch.randperm(size, generator=rng) + start for size, start in zip(rows.counts, offsets, strict=False)
        ]
    else:
        positions = torch.arange(rows.targets.values.numel(), device=rollout.device).view(rollout.num_steps, -1)
        orders = [part.flatten() for part in positions.split(list(rows.counts), dim=1)]
        orders = [order[torch.randperm(len(order), device=rollout.device)] for order in orders]
    return [_make_step(rollout, rows, kinds, cfg, loop) for kinds in _deal(orders, cfg.num_mini_batches)]


def _deal(kinds: Sequence[torch.Tensor], count: int) -> Iterator[tuple[torch.Tensor, ...]]:
    """Split each kind's picks into ``count`` shares."""
    return zip(*(picks.tensor_split(count) for picks in kinds), strict=True)


def _make_step(rollout: Rollout, rows: Rows, kinds: Sequence[torch.Tensor], cfg: AlgorithmCfg, loop: bool) -> Step:
    num_own, num_ppo = len(kinds[0]), len(kinds[0]) + len(kinds[1])
    positions = _locate(rollout, rows, torch.cat(tuple(kinds)))[0]
    if cfg.normalize_advantage_per_mini_batch:
        advantages = standardize_advantages(take(rows.targets.advantages, positions), num_ppo, rows.coupling_weight)
        rows = rows._replace(
            targets=rows.targets._replace(advantages=rows.targets.advantages.put(positions, advantages))
        )
    count = min(count_pieces(positions.numel(), cfg.micro_batch_size), num_own)
    return Step(
        [_gather(rollout, rows, share, cfg.aggregation.weight, loop) for share in _deal(kinds, count)], num_own, num_ppo
    )


def _locate(rollout: Rollout, rows: Rows, picks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return the picked rows' flat positions among all rows and in the storage, and their windows.

    ``picks`` are windows, on the host, if the network is recurrent, and otherwise flat row positions.
    """
    device, width = rollout.device, len(rows.envs)
    if rollout.is_recurrent:
        steps, windows = torch.arange(rollout.num_steps, device=device)[:, None], picks.to(device)
    else:
        steps, windows = picks // width, picks % width
    return steps * width + windows, steps * rollout.num_envs + rows.envs.to(device)[windows], windows


def _gather(rollout: Rollout, rows: Rows, kinds: tuple[torch.Tensor, ...], weight: float, loop: bool) -> Minibatch:
    picks, num_own, num_ppo = torch.cat(kinds), len(kinds[0]), len(kinds[0]) + len(kinds[1])
    in_rows, in_storage, windows = _locate(rollout, rows, picks)

    def feed(trunk: int, stop: int | None) -> Feed:
        if rollout.is_recurrent:
            return rollout.windows(trunk, rows.envs[picks[:stop]], rows.policy_ids[picks[:stop]], loop=loop)
        policy_ids = rows.policy_ids.to(rollout.device)[windows[:stop]]
        return Feed(take(rollout.inputs[trunk], in_storage[:stop]), policy_ids, None, None)

    own = in_storage[..., :num_own]
    return Minibatch(
        actor_feed=feed(0, None),
        critic_feed=feed(1, num_ppo) if len(rollout.inputs) > 1 else None,
        actions=take(rollout.actions, in_storage),
        behaviour_log_probs=take(rollout.log_probs, in_storage),
        behaviour=(take(rollout.means, own), take(rollout.stds, own)),
        targets=Targets(*(take(field, in_rows) for field in rows.targets)),
        weights=torch.where(torch.arange(num_ppo, device=rollout.device) < num_own, 1.0, weight),
        num_own=num_own,
        num_ppo=num_ppo,
        coupling_weight=rows.coupling_weight,
    )
