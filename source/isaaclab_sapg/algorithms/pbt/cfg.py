"""PBT's settings. ``cfg["algorithm"]`` has one learner's and their number, and ``cfg["pbt"]`` has the rest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from isaaclab_sapg.algorithms.ensemble.cfg import EnsembleCfg
from isaaclab_sapg.algorithms.registry import ENSEMBLE_CLASS
from isaaclab_sapg.core.schema import Fraction, Whole, as_type
from isaaclab_sapg.core.trees import merged, without
from isaaclab_sapg.core.validation import InputError, check_choice

MUTABLE = (
    *("reward_scale", "learning_rate", "desired_kl", "max_grad_norm", "entropy_coef", "value_loss_coef"),
    *("bounds_loss_coef", "clip_param", "num_learning_epochs", "gamma"),
)

ENSEMBLE_KEYS = (
    *("latent_dim", "entropy_scale", "aggregation", "coupling", "discriminator", "evolution", "scouting"),
    *("latent_init_std", "pool_std_gradients", "advantage_shift"),
)
"""The keys of ``cfg["algorithm"]`` that are about policies which share a network."""


@dataclass
class PbtCfg:
    """Steps are those of one learner's environments, on all ranks."""

    interval: Whole = 10**7
    """The least number of steps from one round to the next."""
    warmup: Whole = 2 * 10**7
    """Nobody is replaced before so many steps."""
    grace: Whole = 10**7
    """Nor is a learner replaced again within so many."""
    mutation_rate: Fraction = 0.15
    """Each key's chance to mutate."""
    mutate: list[str] | None = None
    """Keys of ``cfg["algorithm"]``. By default all that can."""
    mutate_rewards: list[str] = field(default_factory=list)
    """The task's reward terms whose weights mutate. Fitness and all logs stay those of the task's own weights."""


def learner_cfg(cfg: Mapping[str, Any]) -> dict[str, Any]:
    """Return the training config with which every learner starts."""
    changes = {"algo": "ppo", "algorithm": {"class_name": ENSEMBLE_CLASS, "num_policies": 1}}
    return merged(without(cfg, ["pbt"]), changes)


def parse_pbt(cfg: dict[str, Any]) -> PbtCfg:
    """Check the config, and return its settings with the keys that mutate."""
    settings, algorithm = (
        as_type("pbt", cfg.get("pbt", {}), PbtCfg),
        as_type("algorithm", cfg["algorithm"], EnsembleCfg),
    )
    if cfg.get("torch_compile_mode") is not None:
        raise InputError("pbt would compile anew for each learner and mutation. Leave torch_compile_mode out.")
    idle = {key: f"algorithm.{key} is {getattr(algorithm, key)}" for key in MUTABLE if not getattr(algorithm, key)}
    idle |= {"gamma": "algorithm.gamma is 1"} if algorithm.gamma == 1 else {}
    idle |= {"desired_kl": "the schedule is fixed"} if algorithm.schedule == "fixed" else {}
    if settings.mutate is None:
        # An adaptive schedule would undo a change of the rate within an iteration.
        skipped = idle.keys() | ({"learning_rate"} if "desired_kl" not in idle else set())
        return replace(settings, mutate=[key for key in MUTABLE if key not in skipped])
    for key in settings.mutate:
        check_choice("pbt.mutate", key, MUTABLE)
        if key in idle:
            raise InputError(
                f"Mutating {key} has no effect while {idle[key]}. Change that, or take it out of pbt.mutate."
            )
    return settings
