"""A task's training settings, and the values that the papers' tasks share. Keys are those of ``agent.*`` overrides."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from isaaclab_sapg.algorithms.convert import convert
from isaaclab_sapg.algorithms.registry import ENSEMBLE_CLASS, ON_POLICY, PAPER_ENVS, get_algorithm
from isaaclab_sapg.core.trees import flattened, merged, nested, without
from isaaclab_sapg.core.validation import check_choice

_Keys = Mapping[str, Any]


@dataclass(frozen=True)
class Agents:
    """What a task changes in the algorithms' defaults. The critic has the actor's network, unless it has own keys."""

    sapg: _Keys
    epo: _Keys
    cpo: _Keys
    """Each paper's settings. ``ecpo`` starts from CPO's, and the other algorithms from SAPG's."""
    cpu: _Keys
    """What ``presets=cpu`` and ``presets=cpu_unaided`` change in all three."""
    clip_actions: float = 1.0
    actor_groups: tuple[str, ...] = ("policy",)
    critic_groups: tuple[str, ...] = ("policy",)
    """The observation groups that each reads. They can share a trunk only if these are the same."""
    aided: _Keys = field(default_factory=dict)
    """What ``presets=cpu`` changes besides, for a task with aids."""
    by_algorithm: Mapping[str, _Keys] = field(default_factory=dict)
    """The last changes, for single ones of the on-policy algorithms."""
    aided_by_algorithm: Mapping[str, _Keys] = field(default_factory=dict)
    """The same, under ``presets=cpu`` only."""

    def __post_init__(self) -> None:
        for key in ("by_algorithm", "aided_by_algorithm"):
            for name in getattr(self, key):
                check_choice(f"A key of {key}", name, ON_POLICY)

    def train_cfg(self, algo: str, preset: str) -> dict[str, Any]:
        """Return the rsl_rl training dict for one algorithm, and ``paper``, ``cpu`` or ``cpu_unaided``."""
        paper, for_cpu = get_algorithm(algo).paper, preset != "paper"
        layers = [getattr(self, paper), self.cpu if for_cpu else {}, self.aided if preset == "cpu" else {}]
        cfg = nested({key: value for layer in layers for key, value in flattened(layer).items()})
        if cfg["actor"]["class_name"] != "RNNModel":
            cfg["actor"] = {key: value for key, value in cfg["actor"].items() if not key.startswith("rnn_")}
        cfg["critic"] = without(cfg["actor"], ["distribution_cfg"]) | cfg.get("critic", {})
        cfg["obs_groups"] = {"actor": list(self.actor_groups), "critic": list(self.critic_groups)}
        cfg["algorithm"] |= {"class_name": ENSEMBLE_CLASS}
        if self.actor_groups != self.critic_groups:
            cfg["algorithm"]["shared_trunk"] = False
        cfg = convert(cfg | {"algo": paper, "clip_actions": self.clip_actions}, algo, for_cpu)
        cfg = merged(cfg, nested(self.by_algorithm.get(algo, {})))
        return merged(cfg, nested(self.aided_by_algorithm.get(algo, {}))) if preset == "cpu" else cfg


def rollout(num_steps: int, env_steps: float = 2e10) -> dict[str, Any]:
    """Return the keys for a paper's horizon and budget. Its minibatch holds 4 rows for each of 24,576 environments."""
    iterations = math.ceil(env_steps / PAPER_ENVS / num_steps)
    return {"num_steps_per_env": num_steps, "max_iterations": iterations, "algorithm.num_mini_batches": num_steps // 4}


def lstm(width: int) -> dict[str, Any]:
    """Return the keys that put the papers' LSTM and LayerNorm in front of the MLP."""
    keys = {"class_name": "RNNModel", "rnn_type": "lstm", "rnn_hidden_dim": width, "rnn_num_layers": 1}
    return flattened({"actor": keys | {"rnn_layer_norm": True}})


def with_coupling(row: _Keys, beta: float = 0.001, temperature: float = 0.2) -> dict[str, Any]:
    """Return a row of settings for CPO. Coupling doubles the rows, so it has twice as many minibatches.

    The discriminator stays off. The paper's rewards for it suit one that cannot learn, and drive our policies apart.
    """
    return {
        "algorithm.discriminator.hidden_dims": [1024, 1024, 512, 512],
        **row,
        "algorithm.num_mini_batches": 2 * row["algorithm.num_mini_batches"],
        "algorithm.coupling.beta": beta,
        "algorithm.coupling.temperature": temperature,
        "algorithm.evolution.min_episodes": PAPER_ENVS // 6,
    }


PAPER: dict[str, Any] = {
    **rollout(8),
    "save_interval": 500,
    "init_at_random_ep_len": False,
    "actor.class_name": "MLPModel",
    "actor.activation": "elu",
    "actor.obs_normalization": True,
    "actor.obs_clip": 5.0,
    "actor.zero_init_bias": True,
    "actor.distribution_cfg.class_name": "GaussianDistribution",
    "actor.distribution_cfg.init_std": 1.0,
    "actor.distribution_cfg.std_type": "log",
    "algorithm.learning_rate": 5e-4,
    "algorithm.schedule": "adaptive_epoch",
    "algorithm.desired_kl": 0.016,
    "algorithm.clip_param": 0.2,
    "algorithm.num_learning_epochs": 5,
    "algorithm.gamma": 0.99,
    "algorithm.lam": 0.95,
    "algorithm.max_grad_norm": 1.0,
    "algorithm.value_loss_coef": 2.0,  # The papers' 4, which their code halves.
    "algorithm.use_clipped_value_loss": True,
    "algorithm.entropy_coef": 0.0,
    "algorithm.reward_scale": 0.01,
    "algorithm.bounds_loss_coef": 1e-4,
    "algorithm.value_normalization": True,
    "algorithm.shared_trunk": True,
    "algorithm.advantage_shift": "nothing",
    # Episodes vary a lot in length, so a ranking waits for about one from each of a follower's environments.
    "algorithm.evolution.min_episodes": PAPER_ENVS // 64,
}
"""What most rows of the papers' tables have. A task adds ``actor.hidden_dims``."""

CPU: dict[str, Any] = {
    "max_iterations": 2000,
    "save_interval": 50,
    "init_at_random_ep_len": True,
    "algorithm.num_mini_batches": 4,
    "algorithm.num_learning_epochs": 4,
    "algorithm.advantage_shift": "all",
    "algorithm.discriminator.hidden_dims": [256, 128],
}
"""What ``presets=cpu`` changes on every task."""

AIDED: dict[str, Any] = {
    "actor.class_name": "MLPModel",
    "algorithm.gamma": 0.98,
    "algorithm.lam": 0.9,
    "algorithm.num_mini_batches": 8,
    "algorithm.value_loss_coef": 1.0,
    "algorithm.bounds_loss_coef": 0.005,
}
"""What the tasks with aids share: no memory, a shorter horizon and smaller minibatches."""

CLOSE_START: dict[str, Any] = {"algorithm.latent_init_std": 0.1, "algorithm.pool_std_gradients": True}
"""The policies start nearly alike, and learn their action noise together."""

_LEGS = PAPER | {
    "algorithm.schedule": "adaptive",
    "algorithm.entropy_scale": 0.002,
    "algorithm.discriminator.hidden_dims": [768, 512, 256],
    "algorithm.evolution.spread": 0.5,
}
CPO_LOCOMOTION = _LEGS | rollout(8, 5e9) | {"actor.hidden_dims": [768, 512, 256], "algorithm.desired_kl": 0.008}
EPO_LOCOMOTION = (
    _LEGS
    | rollout(16, 5e9)
    | {
        "actor.hidden_dims": [512, 256, 128],
        "algorithm.learning_rate": 1e-4,
        "algorithm.clip_param": 0.1,
        "algorithm.num_learning_epochs": 2,
        "algorithm.bounds_loss_coef": 1e-5,
    }
)
CPU_LOCOMOTION = CPU | {
    "num_steps_per_env": 24,
    "max_iterations": 1500,
    "actor.hidden_dims": [256, 128, 64],
    "actor.distribution_cfg.init_std": 0.5,
    "algorithm.learning_rate": 1e-3,
    "algorithm.desired_kl": 0.016,
    "algorithm.clip_param": 0.2,
}
