"""rsl_rl's running normaliser, as it is and in the two forms that the papers use."""

from __future__ import annotations

import torch
from rsl_rl.modules import EmpiricalNormalization


class Normalization(EmpiricalNormalization):
    """rsl_rl's normaliser, with buffers that stay where they are."""

    @torch.jit.unused
    def update(self, x: torch.Tensor) -> None:
        # rsl_rl binds a new tensor to _std. A CUDA graph is recorded again whenever a buffer's address changes.
        std: torch.Tensor = self.get_buffer("_std")
        super().update(x)
        self._std = std.copy_(self.get_buffer("_std"))


class ClippedNormalization(Normalization):
    """Observation normaliser whose output is bounded."""

    def __init__(self, size: int, limit: float) -> None:
        super().__init__(size)
        self.limit = limit

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return ((x - self._mean) / (self._std + self.eps)).clamp(-self.limit, self.limit)


class ValueNormalization(Normalization):
    """Converts between returns and the standardised values that the critic predicts, which are bounded by ±5."""

    LIMIT = 5.0

    def __init__(self) -> None:
        super().__init__(1, eps=1e-5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return ((x - self._mean[0]) / self._scale()).clamp(-self.LIMIT, self.LIMIT)

    def inverse(self, y: torch.Tensor) -> torch.Tensor:
        return y.clamp(-self.LIMIT, self.LIMIT) * self._scale() + self._mean[0]

    def _scale(self) -> torch.Tensor:
        return (self._var[0] + self.eps).sqrt()
