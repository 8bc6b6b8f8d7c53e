"""How an environment fills its bank of start states, and starts episodes from it."""

from __future__ import annotations

from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import torch
from isaaclab.envs import DirectRLEnv
from isaaclab.envs.common import VecEnvObs

from .env_cfg import TaskEnvCfg
from .snapshots import restore, snapshot
from .start_bank import StartBank

_WATCH_INTERVAL = 4
"""The start bank looks at the episodes once in this many steps."""


class StartBankEnv(DirectRLEnv):
    """The part of ``TaskEnv`` that acts where ``cfg.start_bank`` is set. A task may override the first four methods."""

    cfg: TaskEnvCfg
    actions: torch.Tensor
    is_whole: torch.Tensor
    _is_filling_bank = False

    def _episode_state(self) -> list[torch.Tensor]:
        """Return the tensors ``[N, ...]`` that an episode needs to go on, besides the scene."""
        return [self.actions]

    def _start_kinds(self) -> torch.Tensor:
        """Return numbers ``[N, K]`` that are equal where environments can swap states."""
        return self.actions.new_zeros(self.num_envs, 1)

    def _start_values(self) -> torch.Tensor:
        """Return how good each present state is, or -inf where no episode should start."""
        return self.reward_buf

    def _has_succeeded(self) -> torch.Tensor:
        """Return which episodes were a success, if they end now."""
        return ~self.reset_terminated

    @cached_property
    def start_bank(self) -> StartBank | None:
        if (cfg := self.cfg.start_bank) is None:
            return None
        return StartBank(cfg, snapshot(self.scene, self._episode_state(), slice(None)), self._start_kinds())

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[VecEnvObs, dict]:
        """Start every environment from the task's own resets."""
        result, bank, cfg = super().reset(seed, options), self.start_bank, self.cfg.start_bank
        if bank is None or cfg is None:
            return result
        everyone = torch.arange(self.num_envs, device=self.device)
        bank.forget(everyone)
        if cfg.controller is None or self.common_step_counter:
            return result
        controller, self._is_filling_bank = resolve_name(cfg.controller)(self), True
        for _ in range(cfg.controller_steps):
            self.step(controller())
        bank.finish(everyone, self._has_succeeded(), self._start_kinds())
        self._is_filling_bank = False
        return super().reset(seed, options)

    def _reset_with_bank(self, bank: StartBank, env_ids: torch.Tensor, steps: int) -> None:
        self.extras["is_scored"] = self.is_whole.clone()
        if self.common_step_counter % _WATCH_INTERVAL == 0:
            values = self._start_values().masked_fill(self.reset_buf, -torch.inf)
            bank.watch(snapshot(self.scene, self._episode_state(), slice(None)), values)
            self.extras["log"]["Start_Bank/filled"] = bank.is_filled.float().mean()
            self.extras["log"]["Start_Bank/success_rate"] = bank.wins.sum() / bank.tries.sum().clamp(min=1)
        if not len(rows := env_ids.long()):
            return
        bank.finish(rows, self._has_succeeded()[rows], self._start_kinds()[rows])
        self._reset_idx(env_ids)
        if not self._is_filling_bank:
            is_drawn, starts = bank.draw(rows, self._start_kinds()[rows])
            own = snapshot(self.scene, self._episode_state(), rows)
            restore(self.scene, self._episode_state(), env_ids, torch.where(is_drawn[:, None], starts, own))
            self.episode_length_buf[rows] = is_drawn * max(self.max_episode_length - steps, 0)
            self.is_whole[rows] = ~is_drawn
