"""What every task counts for the logs: faults of the physics, and each episode's reward by term."""

from __future__ import annotations

from collections.abc import Iterable

import torch

from isaaclab_sapg.core.log import logger

_WARNINGS = {
    "diverged": "An environment diverged and was reset.",
    "overflowed": "A solver buffer overflowed, so contacts were lost."
    " Raise env.sim.physics.solver_cfg.nconmax and .njmax, and on newton_mjwarp also .nccdmax.",
}


class Faults:
    """Counts the environments that diverged and those that overflowed a buffer, and warns of each fault once."""

    def __init__(self, device: str, sees_overflows: bool) -> None:
        self._names = list(_WARNINGS) if sees_overflows else ["diverged"]
        self._totals = torch.zeros(len(_WARNINGS), dtype=torch.long, device=device)
        self._warned: set[str] = set()
        self._log = self._as_log()

    @property
    def counts(self) -> dict[str, torch.Tensor]:
        return dict(zip(self._names, self._totals, strict=False))

    def add(self, counts: torch.Tensor, on_host: tuple[int, int]) -> dict[str, torch.Tensor]:
        """Take a step's two counts, and the host's copy of them. Return the log's entries."""
        for (fault, message), count in zip(_WARNINGS.items(), on_host, strict=True):
            if count and fault not in self._warned:
                self._warned.add(fault)
                logger.warning("%s Physics/%s counts these events.", message, fault)
        if any(on_host):
            self._totals = self._totals + counts
            self._log = self._as_log()
        return self._log

    def _as_log(self) -> dict[str, torch.Tensor]:
        return {f"Physics/{name}": count.float() for name, count in self.counts.items()}


class RewardSums:
    """Each term's sum over the running episode, and over the last whole one. Both are ``[terms, N]``."""

    def __init__(self) -> None:
        self._running = self._last = torch.zeros(())

    def add(self, terms: torch.Tensor, ended: torch.Tensor, finished: torch.Tensor) -> None:
        """Add a step. ``finished`` are those of the ``ended`` episodes that were whole."""
        sums = self._running + terms
        self._running, self._last = sums.masked_fill(ended, 0.0), torch.where(finished, sums, self._last)

    def means(self, names: Iterable[str], num_finished: int) -> dict[str, torch.Tensor]:
        """Return the log's entries: the means over the environments that have finished a whole episode."""
        means = self._last.sum(1) / num_finished
        return {f"Episode_Reward/{name}": mean for name, mean in zip(names, means, strict=True)}
