"""What the toy tasks share: episodes, resets and rsl_rl's interface."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import torch
from tensordict import TensorDict

from isaaclab_sapg.envs.plain import PlainVecEnv

State = dict[str, torch.Tensor]
"""Each entry's first axis is the environments."""


class SmallTask(PlainVecEnv):
    """``N`` copies of a task. Actions are clipped to ±1, and an episode that ends starts again at once."""

    max_episode_length: int
    clip_actions = 1.0

    def __init__(self, num_envs: int, seed: int, device: str = "cpu") -> None:
        self.num_envs, self.device = num_envs, device
        self.cfg: dict[str, Any] = {}
        self.episode_length_buf = torch.zeros(num_envs, dtype=torch.long, device=device)
        self._rng = torch.Generator(device).manual_seed(seed)
        self.state = self.start()

    @abstractmethod
    def start(self) -> State:
        """Draw the first state of an episode for every environment."""

    @abstractmethod
    def observe(self, state: State) -> list[torch.Tensor]:
        """Return the observation's parts, each ``[N]`` or ``[N, D]``."""

    @abstractmethod
    def advance(self, state: State, actions: torch.Tensor) -> torch.Tensor:
        """Replace the entries of ``state`` by the next ones, and return the rewards."""

    def has_ended(self, state: State) -> torch.Tensor:
        """Return where an episode ends before its time is up."""
        return torch.zeros_like(self.episode_length_buf, dtype=torch.bool)

    def uniform(self, low: float, high: float, *shape: int) -> torch.Tensor:
        """Draw ``[N, *shape]``."""
        return torch.empty(self.num_envs, *shape, device=self.device).uniform_(low, high, generator=self._rng)

    def zeros(self, *shape: int) -> torch.Tensor:
        return torch.zeros(self.num_envs, *shape, device=self.device)

    def get_observations(self) -> TensorDict:
        return TensorDict({"policy": torch.column_stack(self.observe(self.state))}, [self.num_envs])

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict[str, Any]]:
        rewards = self.advance(self.state, actions.clamp(-1, 1))
        ended, lengths = self.has_ended(self.state), self.episode_length_buf + 1
        time_outs = (lengths >= self.max_episode_length) & ~ended
        dones = ended | time_outs
        self.episode_length_buf = lengths * ~dones
        extras = {"time_outs": time_outs, "final_obs": self.get_observations()}
        self.state |= chosen(dones, self.start(), self.state)
        return self.get_observations(), rewards, dones.long(), extras

    def _restart(self, seed: int) -> None:
        self._rng.manual_seed(seed)
        self.state = self.start()


def chosen(mask: torch.Tensor, new: State, old: State) -> State:
    """Return the entries of ``new`` where ``mask`` ``[N]`` holds, and elsewhere those of ``old``."""
    return {key: torch.where(mask.view(-1, *[1] * (x.dim() - 1)), x, old[key]) for key, x in new.items()}
