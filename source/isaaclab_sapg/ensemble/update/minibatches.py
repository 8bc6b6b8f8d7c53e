"""Shuffles training rows into minibatches. Each gets its share of every kind of row, in the kinds' order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import torch
from tensordict import TensorDict

from isaaclab_sapg.ensemble.config.settings import AlgorithmCfg
from isaaclab_sapg.ensemble.models.actor_critic import Params
from isaaclab_sapg.ensemble.models.conditioning import Feed
from isaaclab_sapg.ensemble.models.recurrence import take
from isaaclab_sapg.ensemble.storage.pieces import count_pieces
from isaaclab_sapg.ensemble.storage.rollout import Rollout
from isaaclab_sapg.ensemble.storage.rows import OWN, RELABELLED, Rows, Targets

from .relabelling import standardize_advantages

Picks = dict[str, torch.Tensor]
"""By kind: windows, on the host, if the network is recurrent, and otherwise positions in the flattened rows."""


class Minibatch(NamedTuple):
    """``R`` rows. Those of a recurrent network are whole windows, one after another."""

    actor_feed: Feed
    critic_feed: Feed
    """Only the PPO rows."""
    actions: torch.Tensor
    behaviour_log_probs: torch.Tensor
    targets: Targets
    weights: torch.Tensor
    """Of the PPO rows: 1 for own ones, and λ for relabelled ones."""
    sizes: dict[str, int]
    """How many rows each kind has."""
    multiplicities: dict[str, float]

    @property
    def obs(self) -> TensorDict:
        return self.actor_feed.obs

    @property
    def policy_ids(self) -> torch.Tensor:
        """``[R]``: the policy that each row trains."""
        return self.actor_feed.policy_ids

    @property
    def num_ppo(self) -> int:
        """The own and the relabelled rows come first, and end here."""
        return self.sizes[OWN] + self.sizes[RELABELLED]

    def rows(self, kind: str) -> slice:
        """Return where the rows of one kind are."""
        start = sum(list(self.sizes.values())[: list(self.sizes).index(kind)])
        return slice(start, start + self.sizes[kind])


class Piece:
    """As much of a minibatch as passes through the network at once.

    Observations are gathered anew for each pass, so that the rollout's are never held twice.
    """

    def __init__(self, rollout: Rollout, rows: Rows, picks: Picks, relabelled_weight: float, loop: bool) -> None:
        sizes, every = _sizes(rollout, picks), torch.cat(list(picks.values()))
        in_rows, self._positions, windows = _locate(rollout, rows, every)
        self.num_own, self.num_ppo = sizes[OWN], sizes[OWN] + sizes[RELABELLED]
        self.behaviour: Params = tuple(take(param, self._positions[: self.num_own]) for param in rollout.params)
        """The distributions that the own rows' actions were drawn from."""

        policy_ids, pending = rows.policy_ids.to(rollout.device)[windows], TensorDict()
        actor_feed, critic_feed = Feed(pending, policy_ids), Feed(pending, policy_ids[: self.num_ppo])
        if rollout.is_recurrent:
            envs = rows.envs[every]
            actor_feed = Feed(*actor_feed[:2], *rollout.memory(0, envs, loop=loop))
            if rollout.has_separate_critic:
                ppo_envs = envs[: self.num_ppo // rollout.num_steps]
                critic_feed = Feed(*critic_feed[:2], *rollout.memory(-1, ppo_envs, loop=loop))
        self._rollout = rollout
        self._batch = Minibatch(
            actor_feed,
            critic_feed,
            actions=take(rollout.actions, self._positions),
            behaviour_log_probs=take(rollout.log_probs, self._positions),
            targets=Targets(*(take(field, in_rows) for field in rows.targets)),
            weights=torch.where(
                torch.arange(self.num_ppo, device=rollout.device) < self.num_own, 1.0, relabelled_weight
            ),
            sizes=sizes,
            multiplicities=rows.multiplicities,
        )

    def gather(self) -> Minibatch:
        batch, obs = self._batch, self._rollout.observations_at(self._positions)
        for_critic = obs if self.num_ppo == len(self._positions) else obs[: self.num_ppo]
        return batch._replace(
            actor_feed=batch.actor_feed._replace(obs=obs), critic_feed=batch.critic_feed._replace(obs=for_critic)
        )


def make_steps(rollout: Rollout, rows: Rows, cfg: AlgorithmCfg, rng: torch.Generator, loop: bool) -> list[list[Piece]]:
    """Shuffle once. Return each gradient step's minibatch in pieces, for every epoch to reuse. No row is dropped."""
    counts = list(rows.counts.values())
    if rollout.is_recurrent:
        parts = torch.arange(len(rows.envs)).split(counts)
        orders = [part[torch.randperm(len(part), generator=rng)] for part in parts]
    else:
        positions = torch.arange(rows.targets.values.numel(), device=rollout.device).view(rollout.num_steps, -1)
        parts = positions.split(counts, dim=1)
        orders = [part.flatten()[torch.randperm(part.numel(), device=rollout.device)] for part in parts]
    shuffled = dict(zip(rows.counts, orders, strict=True))
    return [_make_step(rollout, rows, picks, cfg, loop) for picks in _deal(shuffled, cfg.num_mini_batches)]


def _deal(picks: Picks, count: int) -> Iterator[Picks]:
    """Split each kind's picks into ``count`` shares."""
    for shares in zip(*(chosen.tensor_split(count) for chosen in picks.values()), strict=True):
        yield dict(zip(picks, shares, strict=True))


def _sizes(rollout: Rollout, picks: Picks) -> dict[str, int]:
    return {kind: len(chosen) * (rollout.num_steps if rollout.is_recurrent else 1) for kind, chosen in picks.items()}


def _make_step(rollout: Rollout, rows: Rows, picks: Picks, cfg: AlgorithmCfg, loop: bool) -> list[Piece]:
    sizes = _sizes(rollout, picks)
    if cfg.normalize_advantage_per_mini_batch:  # Before the split, so that the pieces add up to the same update.
        positions = _locate(rollout, rows, torch.cat(list(picks.values())))[0]
        advantages = standardize_advantages(take(rows.targets.advantages, positions), sizes, rows.multiplicities)
        every = rows.targets.advantages
        rows = rows.with_advantages(every.flatten().index_copy(0, positions, advantages).view_as(every))
    count = min(count_pieces(sum(sizes.values()), cfg.micro_batch_size), len(picks[OWN]))
    return [Piece(rollout, rows, share, cfg.aggregation.weight, loop) for share in _deal(picks, count)]


def _locate(rollout: Rollout, rows: Rows, picks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return the picked rows' positions among all rows and in the storage, and their windows. All are ``[R]``."""
    device, width = rollout.device, len(rows.envs)
    if rollout.is_recurrent:
        steps = torch.arange(rollout.num_steps, device=device).repeat(len(picks))
        windows = picks.repeat_interleave(rollout.num_steps).to(device)
    else:
        steps, windows = picks // width, picks % width
    return steps * width + windows, steps * rollout.num_envs + rows.envs.to(device)[windows], windows
