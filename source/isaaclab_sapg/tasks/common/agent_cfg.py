"""Builds Isaac Lab agent configs from rows of the papers' tables."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from isaaclab.utils import configclass
from isaaclab_rl.rsl_rl import RslRlMLPModelCfg, RslRlOnPolicyRunnerCfg, RslRlPpoAlgorithmCfg, RslRlRNNModelCfg

from isaaclab_sapg.baselines.names import PBT, PBT_CLASS
from isaaclab_sapg.baselines.pbt.settings import NUM_LEARNERS, PbtCfg
from isaaclab_sapg.devices import DEFAULT_DEVICE
from isaaclab_sapg.ensemble.config.recipes import (
    ALGORITHMS,
    PAPER_ENVS,
    PAPER_MINIBATCH_STEPS,
    STOCK,
    algorithm_with,
)
from isaaclab_sapg.ensemble.config.settings import AlgorithmCfg
from isaaclab_sapg.trees import flattened, merged, nested
from isaaclab_sapg.validation import as_type

from .presets import sized

_PAPER_ROWS = {"ppo": "sapg", "sapg": "sapg", "epo": "epo", "cpo": "cpo", "ecpo": "cpo"}
"""The field of :class:`Agents` that each of the five basic algorithms takes."""


@dataclass(frozen=True)
class Settings:
    """One row of a paper's table. The defaults are those that most rows share."""

    hidden_dims: tuple[int, ...]
    lstm: int | None = None
    """The width of an LSTM in front of the MLP."""
    learning_rate: float = 5e-4
    desired_kl: float = 0.016
    schedule: str = "adaptive_epoch"
    clip: float = 0.2
    horizon: int = 8
    epochs: int = 5
    minibatches: int | None = None
    """In each epoch. Without a number, one has the papers' size."""
    gamma: float = 0.99
    lam: float = 0.95
    init_std: float = 1.0
    value_loss: float = 2.0
    """The papers' 4, which their code halves."""
    entropy: float = 0.0
    imitation: float = 0.0
    reward_scale: float = 0.01
    bounds: float = 1e-4
    entropy_scale: float = 0.0
    beta: float = 0.001
    temperature: float = 0.2
    discriminator_reward: float = 0.0
    discriminator_dims: tuple[int, ...] = (1024, 1024, 512, 512)
    spread: float = 0.3
    env_steps: float = 2e10
    micro_batch_size: int | None = None


@dataclass(frozen=True)
class Agents:
    """A task's settings. ``ppo``, ``pbt`` and ``stock`` take those of ``sapg``, and ``ecpo`` those of ``cpo``."""

    sapg: Settings
    epo: Settings
    cpo: Settings
    cpu: Mapping[str, Any]
    """What ``presets=cpu`` changes in each, and its ``iterations``."""
    clip_actions: float = 1.0
    actor_groups: tuple[str, ...] = ("policy",)
    critic_groups: tuple[str, ...] = ("policy",)
    """The observation groups that each reads. They share a trunk only if these are the same."""
    pbt_mutates: tuple[str, ...] | None = None
    """The keys that PBT mutates, if not all."""
    aided: Mapping[str, Any] = field(default_factory=dict)
    """Further changes for ``presets=cpu``, where it turns the task's aids on. ``presets=cpu_unaided`` has none."""


@configclass
class PaperMLPModelCfg(RslRlMLPModelCfg):
    """The papers' feed-forward network."""

    activation: str = "elu"
    obs_normalization: bool = True

    obs_clip: float | None = 5.0
    """Bound on normalised observations."""
    zero_init_bias: bool = True
    """Whether the linear layers' biases start at zero."""


@configclass
class PaperRNNModelCfg(RslRlRNNModelCfg, PaperMLPModelCfg):
    """The papers' recurrent network: an LSTM, a LayerNorm, then the MLP."""

    activation: str = "elu"
    obs_normalization: bool = True
    rnn_type: str = "lstm"
    rnn_num_layers: int = 1

    rnn_layer_norm: bool = True
    """Whether a LayerNorm follows the recurrent layers."""


@configclass
class EnsembleRunnerCfg(RslRlOnPolicyRunnerCfg):
    """What the agent configs of all tasks share."""

    device: str = DEFAULT_DEVICE
    obs_groups: dict[str, list[str]] = {"actor": ["policy"], "critic": ["policy"]}
    check_for_nan: bool = False
    """The algorithm checks once per iteration instead."""
    algorithm: AlgorithmCfg | RslRlPpoAlgorithmCfg = AlgorithmCfg()


@configclass
class PbtRunnerCfg(EnsembleRunnerCfg):
    pbt: PbtCfg = PbtCfg()


def agent_cfg(task: str, algo: str, agents: Agents) -> EnsembleRunnerCfg:
    """Return the config of the task with this name, such as ``TwoArmReorient``, for one value of ``--algo``."""
    paper: Settings = getattr(agents, _PAPER_ROWS[_family(algo)])
    changes = dict(agents.cpu)
    iterations = changes.pop("iterations", 1500)
    small = replace(paper, **{"discriminator_dims": (256, 128), "minibatches": 4, **changes})
    groups = {"actor": list(agents.actor_groups), "critic": list(agents.critic_groups)}

    def by_size(make: Callable[[Settings], Any]) -> Any:
        return sized(make(paper), make(replace(small, **agents.aided)), unaided=make(small))

    def algorithm(row: Settings) -> AlgorithmCfg | RslRlPpoAlgorithmCfg:
        is_paper, shared_trunk = row is paper, groups["actor"] == groups["critic"]
        return _stock_cfg(row, is_paper) if algo == STOCK else _algorithm_cfg(algo, row, is_paper, shared_trunk)

    runner: Any = EnsembleRunnerCfg
    if algo == PBT:
        rounds = PbtCfg(mutate=None if agents.pbt_mutates is None else list(agents.pbt_mutates))
        runner = partial(
            PbtRunnerCfg, pbt=sized(rounds, replace(rounds, interval=10**5, warmup=2 * 10**5, grace=10**5))
        )
    return runner(
        experiment_name=f"{re.sub('(?<=[^_])(?=[A-Z])', '_', task).lower()}_{algo}",
        num_steps_per_env=by_size(lambda row: row.horizon),
        max_iterations=sized(math.ceil(paper.env_steps / PAPER_ENVS / paper.horizon), iterations),
        save_interval=sized(500, 50),
        init_at_random_ep_len=sized(False, True),
        clip_actions=agents.clip_actions,
        obs_groups=groups,
        actor=by_size(partial(_model_cfg, algo, is_actor=True)),
        critic=by_size(partial(_model_cfg, algo, is_actor=False)),
        algorithm=by_size(algorithm),
    )


def _model_cfg(algo: str, row: Settings, is_actor: bool) -> RslRlMLPModelCfg:
    network: dict[str, Any] = {"hidden_dims": list(row.hidden_dims), "activation": "elu", "obs_normalization": True}
    if is_actor:
        network["distribution_cfg"] = RslRlMLPModelCfg.GaussianDistributionCfg(init_std=row.init_std, std_type="log")
    if not row.lstm:
        return (RslRlMLPModelCfg if algo == STOCK else PaperMLPModelCfg)(**network)
    network |= {"rnn_type": "lstm", "rnn_num_layers": 1, "rnn_hidden_dim": row.lstm}
    return (RslRlRNNModelCfg if algo == STOCK else PaperRNNModelCfg)(**network)


def _family(algo: str) -> str:
    """Return which of the five basic algorithms this is, or is a variant of."""
    return "ppo" if algo in (STOCK, PBT) else algorithm_with(flattened(ALGORITHMS[algo]))


def _stock_cfg(row: Settings, is_paper: bool) -> RslRlPpoAlgorithmCfg:
    """Return as much of ``ppo`` as rsl_rl's own PPO has keys for."""
    ours = vars(_algorithm_cfg("ppo", row, is_paper))
    shared = {key: ours[key] for key in vars(RslRlPpoAlgorithmCfg()) if key in ours and key != "class_name"}
    return RslRlPpoAlgorithmCfg(**shared | {"schedule": "adaptive"})


def _algorithm_cfg(algo: str, row: Settings, is_paper: bool, shared_trunk: bool = False) -> AlgorithmCfg:
    if algo == PBT:
        learner = _algorithm_cfg("ppo", row, is_paper, shared_trunk)
        return replace(learner, class_name=PBT_CLASS, num_policies=NUM_LEARNERS)
    family = _family(algo)
    values = merged(
        ALGORITHMS[family],
        {
            "learning_rate": row.learning_rate,
            "desired_kl": row.desired_kl,
            "schedule": row.schedule,
            "clip_param": row.clip,
            "num_learning_epochs": row.epochs,
            "num_mini_batches": row.minibatches or row.horizon // PAPER_MINIBATCH_STEPS,
            "gamma": row.gamma,
            "lam": row.lam,
            "reward_scale": row.reward_scale,
            "bounds_loss_coef": row.bounds,
            "entropy_coef": row.entropy,
            "entropy_scale": 0.0 if family == "ppo" else row.entropy_scale,
            "value_loss_coef": row.value_loss,
            "imitation": {"weight": row.imitation},
            "value_normalization": True,
            "shared_trunk": shared_trunk,
            "advantage_shift": "nothing" if is_paper else "all",
            "micro_batch_size": row.micro_batch_size,
        },
    )
    if "coupling" in values:
        values["coupling"] = {"beta": row.beta, "temperature": row.temperature}
        values["discriminator"] = {"reward_scale": row.discriminator_reward, "hidden_dims": row.discriminator_dims}
        values["num_mini_batches"] *= 2 if is_paper else 1  # Coupling doubles the rows, and a minibatch keeps its size.
    if "evolution" in values:
        values["num_policies"] = values["num_policies"] if is_paper else min(values["num_policies"], 8)
        # Episodes vary a lot in length, so a ranking waits for about one from each of a follower's environments.
        warmup, episodes = (500, PAPER_ENVS // values["num_policies"]) if is_paper else (100, 32)
        values = merged(values, {"evolution": {"spread": row.spread, "warmup": warmup, "min_episodes": episodes}})
    # Last, so that no table overwrites what makes a recipe a variant.
    basic = flattened(ALGORITHMS[family])
    own = {key: value for key, value in flattened(ALGORITHMS[algo]).items() if key not in basic or basic[key] != value}
    return as_type("algorithm", merged(values, nested(own)), AlgorithmCfg)
