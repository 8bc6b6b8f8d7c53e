"""Lets a script assign settings to a built algorithm, as in ``runner.alg.entropy_coef = 0.02``."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import fields
from typing import TYPE_CHECKING, Any, get_type_hints

import torch

from isaaclab_sapg.algorithms.learner import Learner
from isaaclab_sapg.core.schema import NonNegative, as_type
from isaaclab_sapg.core.validation import InputError

from .cfg import EnsembleCfg

ASSIGNABLE = (
    # rsl_rl's PPO has these as attributes, and ``learning_rate``, which is the optimiser's.
    *("num_learning_epochs", "num_mini_batches", "clip_param", "gamma", "lam", "value_loss_coef", "entropy_coef"),
    *("max_grad_norm", "use_clipped_value_loss", "schedule", "desired_kl", "normalize_advantage_per_mini_batch"),
    *("use_mixed_precision", "grad_reduce_bucket_mb"),
    # These are ours.
    *("reward_scale", "bounds_loss_coef", "entropy_scale", "micro_batch_size", "value_target", "advantage_shift"),
    "pool_std_gradients",
)
"""The settings that every iteration reads anew."""

FIXED = frozenset(
    {field.name for field in fields(EnsembleCfg)}.difference(ASSIGNABLE, ("learning_rate", "optimizer"))
    | {"actor", "critic", "rnd", "symmetry", "device"}
)
"""The other settings, and the parts that are built from them."""

_TYPES = get_type_hints(EnsembleCfg, include_extras=True) | {"learning_rate": NonNegative}  # A rate of 0 is a pause.


def checked_setting(name: str, value: Any) -> Any:
    """Return a value that is assigned to the setting ``name`` as a plain one, or raise :class:`InputError`."""
    return as_type(f"alg.{name}", value.tolist() if isinstance(value, torch.Tensor) else value, _TYPES[name])


def not_assignable(name: str) -> InputError:
    return InputError(
        f"alg.{name} cannot be assigned once the algorithm is built. Build a new runner from a changed config, and"
        " load() a checkpoint into it."
    )


class AssignableLearner(Learner):
    """A learner whose settings are attributes, as those of rsl_rl's PPO are. Assigning one takes effect, or raises."""

    _is_built = False
    """The constructor sets this last. Until then it may assign anything."""

    @abstractmethod
    def get_setting(self, name: str) -> Any: ...
    @abstractmethod
    def set_setting(self, name: str, value: Any) -> None: ...

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name: str) -> Any:
            return self.get_setting(name) if name in ASSIGNABLE else object.__getattribute__(self, name)

        def __setattr__(self, name: str, value: Any) -> None:
            if self._is_built and name in FIXED:
                raise not_assignable(name)
            if name in ASSIGNABLE:
                if not self._is_built:
                    raise InputError(f"Assign self.{name} after calling super().__init__(), which reads the config.")
                self.set_setting(name, checked_setting(name, value))
            else:
                super().__setattr__(name, value)
