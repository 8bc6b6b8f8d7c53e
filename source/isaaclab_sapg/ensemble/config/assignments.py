"""What a script may assign to the algorithm once it is built, as in ``runner.alg.entropy_coef = 0.02``."""

from __future__ import annotations

from dataclasses import fields
from typing import Any, get_type_hints

import torch

from isaaclab_sapg.validation import InputError, as_type, check_range

from .settings import AlgorithmCfg, bounds_of

ASSIGNABLE = (
    # rsl_rl's PPO has these as attributes, and ``learning_rate``, which is the optimiser's.
    *("num_learning_epochs", "num_mini_batches", "clip_param", "gamma", "lam", "value_loss_coef", "entropy_coef"),
    *("max_grad_norm", "use_clipped_value_loss", "schedule", "desired_kl", "normalize_advantage_per_mini_batch"),
    *("use_mixed_precision", "grad_reduce_bucket_mb"),
    # These are ours.
    *("reward_scale", "bounds_loss_coef", "entropy_scale", "micro_batch_size", "value_target", "advantage_shift"),
)
"""The settings that every iteration reads anew."""

FIXED = frozenset(
    {field.name for field in fields(AlgorithmCfg)}.difference(ASSIGNABLE, ("learning_rate", "optimizer"))
    | {"actor", "critic", "rnd", "symmetry", "device"}
)
"""The other settings, and the parts that are built from them."""

_TYPES = get_type_hints(AlgorithmCfg)


def checked_setting(name: str, value: Any) -> Any:
    """Return a value that is assigned to the setting ``name`` as a plain one, or raise :class:`InputError`."""
    value = as_type(f"alg.{name}", value.tolist() if isinstance(value, torch.Tensor) else value, _TYPES[name])
    bounds = {"least": 0.0} if name == "learning_rate" else bounds_of(name)  # A rate of 0 pauses the learning.
    if bounds and value is not None:
        check_range(f"alg.{name}", value, **bounds)
    return value


def not_assignable(name: str) -> InputError:
    return InputError(
        f"alg.{name} cannot be assigned once the algorithm is built. Build a new runner from a changed config, and"
        " load() a checkpoint into it."
    )
