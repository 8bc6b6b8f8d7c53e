"""A bank of start states, as tensor code with no simulator. It never makes the host wait for the device."""

from __future__ import annotations

import torch

from .start_bank_cfg import StartBankCfg

_CANDIDATES = 16
"""A reset chooses among this many starts, picked at random."""
_SAVED = ("states", "kinds", "is_filled", "tries", "wins")


class StartBank:
    """Each environment fills slots of its own, and draws from those of all environments of its kind.

    A state ``[D]`` is all that an episode needs to go on. A kind ``[K]`` is all that must be equal for a state to fit
    another environment, such as the size of its object.
    """

    def __init__(self, cfg: StartBankCfg, states: torch.Tensor, kinds: torch.Tensor) -> None:
        self._cfg, count = cfg, len(states)
        self.states, self.kinds = (x.new_zeros(count * cfg.size, x.shape[1]) for x in (states, kinds))
        self.is_filled = states.new_zeros(count * cfg.size, dtype=torch.bool)
        self.tries, self.wins = states.new_zeros(2, count * cfg.size)
        """How many episodes have begun at each start and ended, and how many of them succeeded."""
        _, group, sizes = kinds.unique(dim=0, return_inverse=True, return_counts=True)
        self._by_group, self._group_size = group.argsort(), sizes[group]
        self._group_start = (sizes.cumsum(0) - sizes)[group]
        self._moments, self._record = torch.zeros_like(states), states.new_full((count,), -torch.inf)
        self._source = torch.full_like(group, -1)
        """The slot from which each running episode began, or -1."""

    @property
    def weights(self) -> torch.Tensor:
        """How likely each start is to be drawn: most where half of its episodes succeed, and never if it is empty."""
        rate = (self.wins + 0.25) / (self.tries + 0.5)
        return rate * (1 - rate) * self.is_filled

    def watch(self, states: torch.Tensor, values: torch.Tensor) -> None:
        """Look at the running episodes. A moment with the value -inf is never kept.

        Each new record is kept with a chance of a half, so that starts also lie on the way to the best moment.
        """
        is_record = values > self._record
        is_kept = is_record & (self._record.isneginf() | (torch.rand_like(values) < 0.5))
        torch.where(is_kept[:, None], states, self._moments, out=self._moments)
        torch.where(is_record, values, self._record, out=self._record)

    def finish(self, env_ids: torch.Tensor, succeeded: torch.Tensor, kinds: torch.Tensor) -> None:
        """End these environments' episodes: count their results, and store their moments. All are ``[n, ...]``."""
        source = self._source[env_ids]
        self.tries.index_add_(0, source.clamp(min=0), (source >= 0).float())
        self.wins.index_add_(0, source.clamp(min=0), ((source >= 0) & succeeded).float())

        own = self.weights.view(-1, self._cfg.size)[env_ids]
        slots = env_ids * self._cfg.size + (own + 1e-3 * torch.rand_like(own)).argmin(1)
        is_wanted = ~self.is_filled[slots] | (torch.rand_like(own[:, 0]) < self._cfg.renewal)
        is_stored = is_wanted & self._record[env_ids].isfinite()
        for table, new in ((self.states, self._moments[env_ids]), (self.kinds, kinds)):
            table[slots] = torch.where(is_stored[:, None], new, table[slots])
        is_new = torch.zeros_like(self.is_filled).index_copy_(0, slots, is_stored)
        self.is_filled |= is_new
        for counts in (self.tries, self.wins):
            counts.masked_fill_(is_new, 0)
        self._source.masked_fill_(is_new[self._source], -1)  # Those episodes say nothing of the new start.
        self.forget(env_ids)

    def forget(self, env_ids: torch.Tensor) -> None:
        """Drop these environments' running episodes."""
        self._source.index_fill_(0, env_ids, -1)
        self._record.index_fill_(0, env_ids, -torch.inf)

    def draw(self, env_ids: torch.Tensor, kinds: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Begin episodes. Return which start from the bank ``[n]``, and their states ``[n, D]``."""
        size, dice = self._cfg.size, torch.rand(2, len(env_ids), _CANDIDATES + 1, device=env_ids.device)
        picks = (dice[0, :, 1:] * self._group_size[env_ids, None] * size).long()
        slots = self._by_group[self._group_start[env_ids, None] + picks // size] * size + picks % size
        weights = self.weights[slots] * (self.kinds[slots] == kinds[:, None]).all(2)
        # The largest ratio of a weight to an exponential draw falls on each in proportion to its weight.
        best, choice = (weights / (1e-9 - torch.log1p(-dice[1, :, 1:]))).max(1)
        slots, is_drawn = slots.gather(1, choice[:, None])[:, 0], (best > 0) & (dice[0, :, 0] < self._cfg.share)
        self._source[env_ids] = slots.masked_fill(~is_drawn, -1)
        return is_drawn, self.states[slots]

    def state_dict(self) -> dict[str, torch.Tensor]:
        return {name: getattr(self, name).cpu().clone() for name in _SAVED}

    def load_state_dict(self, state: dict[str, torch.Tensor]) -> None:
        for name in _SAVED:
            getattr(self, name).copy_(state[name])
        self._source.fill_(-1)
