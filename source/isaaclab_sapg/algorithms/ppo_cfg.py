"""The settings of rsl_rl's PPO, with its defaults, and the memory that they ask for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from isaaclab_sapg.core.schema import Count, Fraction, NonNegative, Positive, Switch

from .learner import LearnerCfg


@dataclass
class PpoCfg(LearnerCfg):
    """rsl_rl documents these keys."""

    num_learning_epochs: Count = 5
    num_mini_batches: Count = 4
    clip_param: Positive = 0.2
    gamma: Fraction = 0.99
    lam: Fraction = 0.95
    value_loss_coef: NonNegative = 1.0
    entropy_coef: NonNegative = 0.01
    learning_rate: Positive = 1e-3
    max_grad_norm: Positive = 1.0
    optimizer: Literal["adam", "adamw", "sgd", "rmsprop"] = "adam"
    use_clipped_value_loss: Switch = True
    schedule: Literal["adaptive", "fixed"] = "adaptive"
    desired_kl: Positive | None = 0.01
    normalize_advantage_per_mini_batch: Switch = False
    use_mixed_precision: Switch = False
    grad_reduce_bucket_mb: Positive = 25.0
    rnd_cfg: dict[str, Any] | None = None
    symmetry_cfg: dict[str, Any] | None = None
    share_cnn_encoders: Switch = False


def on_policy_bytes(cfg: Mapping[str, Any], num_envs: int, num_obs: int, num_actions: int, batch_size: int) -> int:
    """Return the size of a rollout, its recurrent states, and the activations of ``batch_size`` rows."""
    models = [cfg[role] for role in ("actor", "critic") if role in cfg]
    memory = sum(model.get("rnn_hidden_dim") or 0 for model in models if model.get("rnn_type"))
    hidden = sum(sum(model.get("hidden_dims") or ()) for model in models)
    rollout = num_envs * (cfg["num_steps_per_env"] * (num_obs + 3 * num_actions + 10) + 4 * memory)
    return 4 * (rollout + batch_size * (2 * hidden + 8 * memory))
