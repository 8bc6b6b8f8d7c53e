"""What an ensemble adds to rsl_rl's running normaliser."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from rsl_rl.modules import EmpiricalNormalization
from torch import nn


@contextmanager
def buffers_in_place(module: nn.Module) -> Iterator[None]:
    """Keep the module's buffers where they are.

    rsl_rl's normaliser binds a new tensor to ``_std``, and a CUDA graph is recorded again whenever an address changes.
    """
    before = [(owner, *entry) for owner in module.modules() for entry in owner.named_buffers(recurse=False)]
    yield
    for owner, name, buffer in before:
        if (present := getattr(owner, name)) is not buffer:
            setattr(owner, name, buffer.copy_(present))


class ValueNormalization(EmpiricalNormalization):
    """Converts between returns and the standardised values that the critic predicts, which are bounded by ±5."""

    LIMIT = 5.0

    def __init__(self) -> None:
        super().__init__(1, eps=1e-5)

    @property
    def scale(self) -> torch.Tensor:
        return (self._var[0] + self.eps).sqrt()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return ((x - self._mean[0]) / self.scale).clamp(-self.LIMIT, self.LIMIT)

    def inverse(self, y: torch.Tensor) -> torch.Tensor:
        return y.clamp(-self.LIMIT, self.LIMIT) * self.scale + self._mean[0]

    def rescale(self, factor: float) -> None:
        """Make the same standardised values stand for returns that are ``factor`` times as large."""
        self._mean.mul_(factor)
        self._var.copy_(((self._var + self.eps) * factor**2 - self.eps).clamp(min=0))
        self._std.copy_(self._var.sqrt())

    def update(self, x: torch.Tensor) -> None:
        with buffers_in_place(self):
            super().update(x)
