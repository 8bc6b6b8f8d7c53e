"""Divides one simulator's environments among learners."""

from __future__ import annotations

from typing import Any

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict


class EnvShare:
    """The environment as one learner sees it: with only its own number of environments and episode lengths."""

    def __init__(self, env: VecEnv, ids: torch.Tensor) -> None:
        self._env, self._ids, self.num_envs = env, ids, len(ids)

    def use_env(self, env: VecEnv) -> None:
        self._env = env

    @property
    def episode_length_buf(self) -> torch.Tensor:
        lengths = self._env.episode_length_buf
        return lengths[self._ids.to(lengths.device)]

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_env"], name)


class Shares:
    """Splits a step's tensors ``[N, ...]`` by learner, and joins the learners' again."""

    def __init__(self, learner_ids: torch.Tensor, num_learners: int, device: str) -> None:
        order = learner_ids.argsort(stable=True)
        self._sizes = learner_ids.bincount(minlength=num_learners).tolist()
        self._order, self._undo = order.to(device), order.argsort().to(device)
        self.ids = self._order.split(self._sizes)
        """Each learner's environments."""

    def split(self, values: Any) -> list[Any]:
        """Return each learner's part. Dicts are split entry by entry, and what has not ``N`` rows is shared."""
        if isinstance(values, TensorDict):
            parts = self.split(dict(values.items()))
            return [TensorDict(part, [size]) for part, size in zip(parts, self._sizes, strict=True)]
        if isinstance(values, dict):
            columns = {key: self.split(value) for key, value in values.items()}
            return [{key: parts[index] for key, parts in columns.items()} for index in range(len(self._sizes))]
        if isinstance(values, torch.Tensor) and values.shape[:1] == self._order.shape:
            return list(values.to(self._order.device).index_select(0, self._order).split(self._sizes))
        return [values] * len(self._sizes)

    def join(self, parts: list[torch.Tensor]) -> torch.Tensor:
        return torch.cat(parts).index_select(0, self._undo)
