"""The replay buffer, on the training device, with n-step returns."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

Inputs = tuple[torch.Tensor, torch.Tensor]
"""The observations of the actor and of the critics. They are one tensor if both read the same groups."""


class Batch(NamedTuple):
    """``B`` samples. The target of one is ``returns + discounts * value(next_obs)``."""

    obs: Inputs
    actions: torch.Tensor
    returns: torch.Tensor
    """Σ γ^i r_i over k steps. k is n, or less where an episode or the data ends."""
    next_obs: Inputs
    """After those k steps."""
    discounts: torch.Tensor
    """γ^k, or 0 where the episode has terminated."""
    weights: torch.Tensor
    """0 where an episode timed out and its last observation is unknown, and otherwise 1."""


class ReplayBuffer:
    """A ring of ``capacity`` steps from each of ``N`` environments. Each transition has its own next observation."""

    def __init__(self, capacity: int, num_envs: int, obs_dims: list[int], num_actions: int, device: str) -> None:
        def table(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
            return torch.empty(capacity, num_envs, *shape, dtype=dtype, device=device)

        self.capacity, self.num_envs, self.device = capacity, num_envs, device
        self.obs, self.next_obs = [table(size) for size in obs_dims], [table(size) for size in obs_dims]
        self.actions, self.rewards = table(num_actions), table()
        self.ended, self.terminated, self.is_known = (table(dtype=torch.bool) for _ in range(3))
        self.count = 0
        """Of all steps that were ever added."""

    @staticmethod
    def bytes_per_transition(obs_dims: list[int], num_actions: int) -> int:
        return 4 * (2 * sum(obs_dims) + num_actions + 1) + 3

    @property
    def size(self) -> int:
        return min(self.count, self.capacity)

    def newest(self, num_steps: int) -> torch.Tensor:
        """Return the positions of the last steps, oldest first."""
        return torch.arange(self.count - min(num_steps, self.size), self.count, device=self.device) % self.capacity

    def add_action(self, obs: Inputs, actions: torch.Tensor) -> None:
        """Store the first half of a transition. It cannot wait, because the environment may reuse its buffers."""
        position = self.count % self.capacity
        for table, values in zip(self.obs, obs, strict=False):
            table[position] = values
        self.actions[position] = actions

    def add_outcome(
        self,
        next_obs: Inputs,
        rewards: torch.Tensor,
        ended: torch.Tensor,
        terminated: torch.Tensor,
        is_known: torch.Tensor,
    ) -> None:
        """Store the second half. ``is_known`` says where ``next_obs`` is the true next observation."""
        position = self.count % self.capacity
        for table, before, values in zip(self.next_obs, self.obs, next_obs, strict=False):
            # No target reads the others. But they pass through the networks, and a diverged state would be huge.
            table[position] = torch.where((is_known & ~terminated)[:, None], values, before[position])
        self.rewards[position], self.ended[position] = rewards, ended
        self.terminated[position], self.is_known[position] = terminated, is_known | terminated
        self.count += 1

    def end_broken_episodes(self, obs: Inputs) -> None:
        """End each stored episode that ``obs`` does not continue, as after a reset from outside or a resume."""
        if self.count:
            last = (self.count - 1) % self.capacity
            self.ended[last] |= (self.next_obs[0][last] != obs[0]).any(dim=1)

    def sample(self, batch_size: int, n_steps: int, gamma: float) -> Batch:
        starts = torch.randint(self.count - self.size, self.count, (batch_size,), device=self.device)
        return self.gather(starts, torch.randint(self.num_envs, (batch_size,), device=self.device), n_steps, gamma)

    def gather(self, starts: torch.Tensor, envs: torch.Tensor, n_steps: int, gamma: float) -> Batch:
        """Return the samples that begin at these steps, which count from the run's first."""
        offsets = torch.arange(n_steps, device=self.device)
        steps = starts[:, None] + offsets
        rows = steps.clamp(max=self.count - 1) % self.capacity * self.num_envs + envs[:, None]
        is_last = self.ended.flatten()[rows] | (steps >= self.count - 1)
        counts = is_last.cumsum(1) - is_last.long() == 0  # No step before it was a last one.
        returns = (self.rewards.flatten()[rows] * counts * gamma**offsets).sum(1)
        lengths = counts.sum(1)
        first, last = rows[:, 0], rows.gather(1, lengths[:, None] - 1).squeeze(1)
        obs, next_obs = (
            [x.flatten(0, 1)[at] for x in tables] for tables, at in ((self.obs, first), (self.next_obs, last))
        )
        return Batch(
            (obs[0], obs[-1]),
            self.actions.flatten(0, 1)[first],
            returns,
            (next_obs[0], next_obs[-1]),
            discounts=gamma**lengths * ~self.terminated.flatten()[last],
            weights=self.is_known.flatten()[last].float(),
        )

    def state_dict(self) -> dict[str, Any]:
        """Return the part that is filled. A slice is copied, because saving it would save the whole table."""
        is_full = self.size == self.capacity
        return {
            "count": self.count,
            "tables": [x if is_full else x[: self.size].to("cpu", copy=True) for x in self._tables()],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.count = state["count"]
        for table, saved in zip(self._tables(), state["tables"], strict=True):
            table[: self.size] = saved

    def _tables(self) -> list[torch.Tensor]:
        return [*self.obs, *self.next_obs, self.actions, self.rewards, self.ended, self.terminated, self.is_known]
