"""Training rows: which transitions train which policy, and towards what.

A row is one transition together with the policy that it trains. Rows come in kinds, always in this order:

- ``own``: every policy's own transitions;
- ``relabelled``: followers' transitions that train the leader;
- any that extensions add, such as ``coupling``. Only the extension's own loss reads those.

The first two are the PPO rows.
"""

from __future__ import annotations

from typing import NamedTuple

import torch

OWN, RELABELLED = "own", "relabelled"


class Targets(NamedTuple):
    """What rows are trained towards. Every field has the rows' shape."""

    values: torch.Tensor
    """The trained policy's value before the update."""
    returns: torch.Tensor
    advantages: torch.Tensor
    log_mu: torch.Tensor
    """log μ, the centre of the ratio's clip range. 0 except on relabelled rows under the centred clip."""


class Rows(NamedTuple):
    """``W`` whole windows of ``T`` rows. They index the storage, and copy no observations."""

    envs: torch.Tensor
    policy_ids: torch.Tensor
    """Both ``[W]``, on the host."""
    targets: Targets
    """``[T, W]``."""
    counts: dict[str, int]
    """How many windows each kind has."""
    multiplicities: dict[str, float]
    """How many rows each one of a kind stands for, where only a share was drawn."""

    @property
    def num_ppo(self) -> int:
        return self.counts[OWN] + self.counts[RELABELLED]

    def extended(
        self, kind: str, envs: torch.Tensor, policy_ids: torch.Tensor, targets: Targets, multiplicity: float = 1.0
    ) -> Rows:
        """Return these rows followed by the windows of a new kind."""
        return Rows(
            torch.cat((self.envs, envs)),
            torch.cat((self.policy_ids, policy_ids)),
            Targets(*(torch.cat(pair, dim=1) for pair in zip(self.targets, targets, strict=True))),
            self.counts | {kind: len(envs)},
            self.multiplicities | {kind: multiplicity},
        )

    def with_advantages(self, advantages: torch.Tensor) -> Rows:
        return self._replace(targets=self.targets._replace(advantages=advantages))
