"""Each policy's results in whole episodes, kept on the device."""

from __future__ import annotations

from typing import Any

import torch


class Episodes:
    """Remembers the return and the task's metrics of every environment's last whole episode.

    A policy's result is the mean over its environments. Each counts once, so short episodes do not dominate.
    A task supplies metrics as ``extras["episode_metrics"]``, a dict of ``[N]`` tensors read where an episode ends.
    """

    def __init__(self, policy_ids: torch.Tensor, num_policies: int) -> None:
        self._policy_ids = policy_ids
        self._num_policies = num_policies
        self._running_return = torch.zeros(len(policy_ids), device=policy_ids.device)
        self._is_whole = torch.ones_like(policy_ids, dtype=torch.bool)
        self._last: dict[str, torch.Tensor] = {}

    def skip_running(self, which: torch.Tensor) -> None:
        """Leave out the present episode of the environments in the mask ``which``, whose start was not seen."""
        self._is_whole = self._is_whole & ~which

    def record(
        self, rewards: torch.Tensor, dones: torch.Tensor, extras: dict[str, Any]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Count one step. Return where a whole episode ended, and its fitness: ``extras["fitness"]`` or its return."""
        returns = self._running_return + rewards
        finished = dones & self._is_whole
        for name, values in {"return": returns, **extras.get("episode_metrics", {})}.items():
            self._last[name] = torch.where(finished, values.to(returns).view(-1), self._last.get(name, torch.nan))
        self._running_return = returns.masked_fill(dones, 0.0)
        self._is_whole = self._is_whole | dones
        return finished, extras.get("fitness", returns).to(returns).view(-1)

    def policy_means(self) -> dict[str, torch.Tensor]:
        """Return each result's mean per policy, shape ``[M]``. It is NaN until the policy has finished an episode."""
        zeros = self._running_return.new_zeros(self._num_policies)
        means = {}
        for name, last in self._last.items():
            known = last.isfinite()
            sums = zeros.index_add(0, self._policy_ids, torch.where(known, last, 0.0))
            means[name] = sums / zeros.index_add(0, self._policy_ids, known.to(zeros))
        return means
