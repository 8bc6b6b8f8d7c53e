"""rsl_rl's models with the two parts that the networks of the SAPG, EPO and CPO papers add.

This file needs only torch and rsl_rl, so a copy of it can travel with an exported checkpoint.
"""

from __future__ import annotations

import copy
from typing import Any

import torch
from rsl_rl.models import MLPModel, RNNModel
from rsl_rl.modules import EmpiricalNormalization
from torch import nn


class ClippedNormalization(EmpiricalNormalization):
    """An observation normaliser whose output is bounded."""

    def __init__(self, size: int, limit: float) -> None:
        super().__init__(size)
        self.limit = limit

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return ((x - self._mean) / (self._std + self.eps)).clamp(-self.limit, self.limit)


class PaperMLPModel(MLPModel):
    """An MLP whose normalised observations are bounded by ``obs_clip``."""

    def __init__(self, *args: Any, obs_clip: float | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.obs_normalization and obs_clip is not None:
            self.obs_normalizer = ClippedNormalization(self.obs_dim, obs_clip)


class PaperRNNModel(PaperMLPModel, RNNModel):
    """The same behind an LSTM or GRU, which a LayerNorm may follow."""

    def __init__(self, *args: Any, rnn_layer_norm: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.rnn_norm = nn.LayerNorm(self.latent_dim) if rnn_layer_norm else nn.Identity()

    def get_latent(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        return self.rnn_norm(super().get_latent(*args, **kwargs))

    def as_jit(self) -> nn.Module:
        return self._with_norm(super().as_jit())

    def as_onnx(self, verbose: bool = False) -> nn.Module:
        return self._with_norm(super().as_onnx(verbose))

    def _with_norm(self, export: Any) -> nn.Module:
        # rsl_rl's exports run the recurrent layers and then the head, without asking get_latent.
        export.mlp = nn.Sequential(copy.deepcopy(self.rnn_norm), export.mlp)
        return export
