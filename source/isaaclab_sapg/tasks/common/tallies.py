"""What every task counts for the logs: faults of the physics, and each episode's reward by term and its ending."""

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


class EpisodeSums:
    """Sums over the running episode and over the last whole one: each reward term, each ending, and the steps."""

    def __init__(self) -> None:
        self._running = self._last = torch.zeros(())
        self._num_terms = 0

    def restart(self) -> None:
        self._running = torch.zeros_like(self._running)

    def add(self, terms: torch.Tensor, endings: torch.Tensor, ended: torch.Tensor, finished: torch.Tensor) -> None:
        """Add a step's ``[terms, N]`` and ``[endings, N]``. ``finished`` are the ``ended`` episodes that were whole."""
        sums, self._num_terms = self._running + torch.cat((terms, endings, torch.ones_like(terms[:1]))), len(terms)
        self._running, self._last = sums.masked_fill(ended, 0.0), torch.where(finished, sums, self._last)

    def running(self, env_id: int) -> tuple[int, float]:
        """Return the steps and the return of one environment's episode so far."""
        if not self._num_terms:
            return 0, 0.0
        return int(self._running[-1, env_id]), self._running[: self._num_terms, env_id].sum().item()

    def means(self, terms: Iterable[str], endings: Iterable[str], num_finished: int) -> dict[str, torch.Tensor]:
        """Return the log's entries: the means over the environments that have finished a whole episode."""
        tags = [*(f"Episode_Reward/{name}" for name in terms), *(f"Episode_Termination/{name}" for name in endings)]
        return dict(zip(tags, self._last[:-1].sum(1) / num_finished, strict=True))
