"""Isaac Lab agent configs for an ensemble."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from isaaclab.utils import configclass
from isaaclab_rl.rsl_rl import RslRlMLPModelCfg, RslRlOnPolicyRunnerCfg, RslRlRNNModelCfg

from isaaclab_sapg.ensemble.convert import merged
from isaaclab_sapg.ensemble.recipes import ALGORITHMS
from isaaclab_sapg.ensemble.settings import AlgorithmCfg

from .presets import DEFAULT_DEVICE

UNIT_GAUSSIAN = RslRlMLPModelCfg.GaussianDistributionCfg(init_std=1.0, std_type="log")


@configclass
class PaperRNNModelCfg(RslRlRNNModelCfg):
    """The papers' recurrent network: an LSTM, a LayerNorm, then an ELU MLP."""

    activation: str = "elu"
    obs_normalization: bool = True
    rnn_type: str = "lstm"
    rnn_num_layers: int = 1

    obs_clip: float | None = 5.0
    """Bound on normalised observations."""
    rnn_layer_norm: bool = True
    """Whether a LayerNorm follows the recurrent layers."""
    zero_init_bias: bool = True
    """Whether the linear layers' biases start at zero."""


@configclass
class EnsembleRunnerCfg(RslRlOnPolicyRunnerCfg):
    """What the agent configs of all tasks share."""

    device: str = DEFAULT_DEVICE
    obs_groups: dict[str, list[str]] = {"actor": ["policy"], "critic": ["policy"]}
    clip_actions: float | None = 1.0
    check_for_nan: bool = False
    """The algorithm checks once per iteration instead."""
    algorithm: AlgorithmCfg = AlgorithmCfg()


def algorithm_cfg(algo: str, *changes: dict[str, Any]) -> AlgorithmCfg:
    """Return the settings of ``algo`` on the PPO that all three papers build on, with ``changes`` applied in turn."""
    values: dict[str, Any] = {
        "entropy_coef": 0.0,
        "schedule": "adaptive_epoch",
        "value_loss_coef": 2.0,  # The papers' 4, which their code halves.
        "value_normalization": True,
        "shared_trunk": True,
    }
    for change in (ALGORITHMS[algo], *changes):
        values = merged(values, change)
    defaults = AlgorithmCfg()
    groups = {key: replace(getattr(defaults, key), **value) for key, value in values.items() if isinstance(value, dict)}
    return replace(defaults, **values | groups)
