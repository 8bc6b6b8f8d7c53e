"""Builds Isaac Lab's agent config for one algorithm from a task's settings."""

from __future__ import annotations

import re
from typing import Any

from isaaclab.utils import configclass
from isaaclab_rl.rsl_rl import RslRlMLPModelCfg, RslRlOnPolicyRunnerCfg, RslRlPpoAlgorithmCfg, RslRlRNNModelCfg

from isaaclab_sapg.algorithms.convert import learner_class
from isaaclab_sapg.algorithms.model_cfg import ROLES
from isaaclab_sapg.algorithms.registry import DEFAULT_ALGORITHM
from isaaclab_sapg.core.devices import DEFAULT_DEVICE
from isaaclab_sapg.core.schema import as_type
from isaaclab_sapg.core.trees import without

from .agents import Agents
from .presets import sized


@configclass
class PaperMLPModelCfg(RslRlMLPModelCfg):
    """rsl_rl's MLP with the keys that the papers' networks add."""

    obs_clip: float | None = None
    """Bound on normalised observations."""
    zero_init_bias: bool = False
    """Whether the linear layers' biases start at zero."""


@configclass
class PaperRNNModelCfg(RslRlRNNModelCfg, PaperMLPModelCfg):
    """The same behind an LSTM or GRU."""

    rnn_layer_norm: bool = False
    """Whether a LayerNorm follows the recurrent layers."""


@configclass
class EnsembleRunnerCfg(RslRlOnPolicyRunnerCfg):
    """Isaac Lab's config for rsl_rl, with the algorithm's name."""

    algo: str = DEFAULT_ALGORITHM
    device: str = DEFAULT_DEVICE
    check_for_nan: bool = False
    """The algorithm checks once per iteration instead."""


def agent_cfg(task: str, algo: str, agents: Agents) -> Any:
    """Return the config of the task with this name, such as ``TwoArmReorient``, as one choice for each preset."""
    name = f"{re.sub('(?<=[^_])(?=[A-Z])', '_', task).lower()}_{algo}"
    paper, cpu, unaided = (
        _as_class(agents.train_cfg(algo, preset) | {"experiment_name": name})
        for preset in ("paper", "cpu", "cpu_unaided")
    )
    return sized(paper, cpu, unaided)


def _as_class(cfg: dict[str, Any]) -> EnsembleRunnerCfg:
    learner = learner_class(cfg)
    algorithm = learner.resolve(cfg)["algorithm"]
    cfg["algorithm"] = (
        RslRlPpoAlgorithmCfg(**algorithm) if learner.Cfg is dict else as_type("algorithm", algorithm, learner.Cfg)
    )
    cfg |= {role: _model_cfg(cfg[role]) for role in ROLES}
    result: Any = EnsembleRunnerCfg(**without(cfg, learner.extra_sections))
    result.__dict__.update({name: cfg[name] for name in learner.extra_sections if name in cfg})
    return result


def _model_cfg(model: dict[str, Any]) -> RslRlMLPModelCfg:
    if distribution := model.get("distribution_cfg"):
        model = model | {
            "distribution_cfg": RslRlMLPModelCfg.GaussianDistributionCfg(**without(distribution, ["class_name"]))
        }
    is_recurrent = model["class_name"] == "RNNModel"
    if "obs_clip" in model:
        return (PaperRNNModelCfg if is_recurrent else PaperMLPModelCfg)(**model)
    return (RslRlRNNModelCfg if is_recurrent else RslRlMLPModelCfg)(**model)
