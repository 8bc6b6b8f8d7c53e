"""Each policy's results in whole episodes, kept on the device."""

from __future__ import annotations

from typing import Any

import torch

from isaaclab_sapg.distributed import gathered
from isaaclab_sapg.ensemble.storage.transitions import LEADER


def task_rewards(rewards: torch.Tensor, extras: dict[str, Any]) -> torch.Tensor:
    """Return a step's rewards without ``extras["shaping"]``, the part that is only there to help the learner."""
    return rewards - extras["shaping"].to(rewards) if "shaping" in extras else rewards


class Episodes:
    """Remembers the return and the task's metrics of every environment's last whole episode.

    A policy's result is the mean over its environments. Each counts once, so short episodes do not dominate.
    A task supplies metrics as ``extras["episode_metrics"]``, a dict of ``[N]`` tensors read where an episode ends.
    An episode does not count if ``extras["is_scored"]``, also ``[N]``, is false at its end.
    """

    def __init__(self, policy_ids: torch.Tensor, num_policies: int) -> None:
        self._policy_ids = policy_ids
        self._num_policies = num_policies
        self._running_return = torch.zeros(len(policy_ids), device=policy_ids.device)
        self._is_whole = torch.ones_like(policy_ids, dtype=torch.bool)
        self.last: dict[str, torch.Tensor] = {}
        """Each result's value in every environment's last whole episode, or NaN. Shape ``[N]``."""

    def restart(self, which: torch.Tensor, is_whole: torch.Tensor) -> None:
        """Forget the running episodes in the mask ``which``. Those that take their place count only if ``is_whole``."""
        self._running_return = self._running_return.masked_fill(which, 0.0)
        self._is_whole = torch.where(which, is_whole, self._is_whole)

    def record(
        self, rewards: torch.Tensor, dones: torch.Tensor, extras: dict[str, Any]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Count one step. Return where a whole episode ended, and its fitness: ``extras["fitness"]`` or its return."""
        returns = self._running_return + task_rewards(rewards, extras)
        finished = dones & self._is_whole & extras.get("is_scored", True)
        for name, values in {"return": returns, **extras.get("episode_metrics", {})}.items():
            self.last[name] = torch.where(finished, values.to(returns).view(-1), self.last.get(name, torch.nan))
        self._running_return = returns.masked_fill(dones, 0.0)
        self._is_whole = self._is_whole | dones
        return finished, extras.get("fitness", returns).to(returns).view(-1)

    def policy_means(self) -> tuple[dict[str, torch.Tensor], float]:
        """Return each result's mean per policy over all ranks, and the share of the leader's environments behind it.

        A mean has the shape ``[M]``, is on the host, and is NaN until the policy has finished an episode.
        """
        zeros = self._running_return.new_zeros(3, self._num_policies)
        own = {}
        for name, last in self.last.items():
            known = last.isfinite()
            columns = torch.stack((torch.where(known, last, 0.0), known, torch.ones_like(last)))
            own[name] = zeros.index_add(1, self._policy_ids, columns).cpu()
        totals: dict[str, torch.Tensor] = {}
        for results in gathered(own):  # By name, because a rank may not have seen every metric yet.
            totals |= {name: totals.get(name, 0) + sums for name, sums in results.items()}
        _, finished, present = totals["return"][:, LEADER].tolist()
        return {name: sums / counts for name, (sums, counts, _) in totals.items()}, finished / present
