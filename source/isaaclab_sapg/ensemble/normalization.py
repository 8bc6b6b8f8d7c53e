"""rsl_rl's running normaliser, in the two forms that the papers use."""

from __future__ import annotations

import torch
from rsl_rl.modules import EmpiricalNormalization


class ClippedNormalization(EmpiricalNormalization):
    """Observation normaliser whose output is bounded."""

    def __init__(self, size: int, limit: float) -> None:
        super().__init__(size)
        self.limit = limit

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return ((x - self._mean) / (self._std + self.eps)).clamp(-self.limit, self.limit)


class ValueNormalization(EmpiricalNormalization):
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
