"""The algorithms by name. Imports nothing heavy, because every ``isaaclab`` command loads it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any, NamedTuple

from isaaclab_sapg.core.trees import flattened
from isaaclab_sapg.core.validation import InputError, check_choice

DEFAULT_ALGORITHM = "sapg"
BASELINE = "stock"
"""rsl_rl's own PPO: what a config or checkpoint is that names no algorithm."""
DISTILLATION = "distill"
"""What ``--teacher`` implies."""
ENSEMBLE_CLASS = "isaaclab_sapg:Ensemble"

PAPER_ENVS = 24_576
"""How many environments all three papers train in."""


class AlgorithmSpec(NamedTuple):
    """One value of ``--algo``. :func:`register_algorithm` describes the fields."""

    name: str
    learner: str
    defaults: Mapping[str, Any]
    cpu_defaults: Mapping[str, Any]
    paper: str


_registry: dict[str, AlgorithmSpec] = {}


def register_algorithm(
    name: str,
    learner: str = ENSEMBLE_CLASS,
    *,
    defaults: Mapping[str, Any] | None = None,
    cpu_defaults: Mapping[str, Any] | None = None,
    paper: str = DEFAULT_ALGORITHM,
) -> None:
    """Make ``name`` an algorithm for all commands and for :func:`to_ensemble`.

    Args:
        name: Lower-case letters, digits and underscores.
        learner: A subclass of :class:`Learner`, or of rsl_rl's ``PPO``, as ``package.module:Name``.
        defaults: What this algorithm changes in that class's defaults, such as ``{"algorithm.num_policies": 12}``.
            These replace the values of a config that was written for another algorithm.
        cpu_defaults: What ``presets=cpu`` changes besides.
        paper: Whose settings it starts from on this package's tasks: ``sapg``, ``epo`` or ``cpo``.
    """
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InputError(f"An algorithm's name has lower-case letters, digits and underscores, unlike {name!r}.")
    if not isinstance(learner, str):
        raise InputError(f"register_algorithm needs the learner as text such as 'package.module:Name', not {learner}.")
    check_choice("paper", paper, ("sapg", "epo", "cpo"))
    spec = AlgorithmSpec(name, learner, flattened(defaults or {}), flattened(cpu_defaults or {}), paper)
    if _registry.setdefault(name, spec) != spec:
        raise InputError(f"There is an algorithm '{name}' already. Choose another name.")


def algorithm_names() -> list[str]:
    """Return the built-in algorithms, and then those of other packages."""
    _import_plugins()
    return list(_registry)


def get_algorithm(name: str, source: str = "The algorithm") -> AlgorithmSpec:
    """Return the algorithm of this name. ``source`` says in an error where the name came from."""
    if name not in _registry:
        check_choice(source, name, algorithm_names())
    return _registry[name]


def agent_key(name: str) -> str:
    """Return the key under which a task registers its config for this algorithm."""
    return f"rsl_rl_{name}_cfg_entry_point"


@cache
def _import_plugins() -> None:
    for entry in entry_points(group="isaaclab_sapg.algorithms"):
        entry.load()


_COUPLING = {
    "algorithm.coupling.beta": 0.001,
    # Off by default. They are listed so that converting a config to another algorithm turns them off too.
    "algorithm.coupling.reverse_temperature": 0.0,
    "algorithm.discriminator.reward_scale": 0.0,
}
_EVOLUTION = {"algorithm.evolution.num_replaced": 1}
_QUICK_EVOLUTION = {"algorithm.evolution.warmup": 100, "algorithm.evolution.min_episodes": 32}
_NO_LATENT = {"algorithm.latent_dim": 0, "algorithm.entropy_scale": 0.0}

register_algorithm(BASELINE, "PPO")
register_algorithm("ppo", defaults=_NO_LATENT | {"algorithm.num_policies": 1})
register_algorithm("sapg")
register_algorithm(
    "epo",
    defaults=_EVOLUTION | {"algorithm.num_policies": 64, "algorithm.aggregation.source": "all"},
    cpu_defaults=_QUICK_EVOLUTION | {"algorithm.num_policies": 8},
    paper="epo",
)
register_algorithm("cpo", defaults=_COUPLING, paper="cpo")
register_algorithm("ecpo", defaults=_COUPLING | _EVOLUTION, cpu_defaults=_QUICK_EVOLUTION, paper="cpo")
register_algorithm(
    "pbt",
    "isaaclab_sapg:Population",
    defaults=_NO_LATENT | {"algorithm.num_policies": 8},
    cpu_defaults={"pbt.interval": 10**5, "pbt.warmup": 2 * 10**5, "pbt.grace": 10**5},
)

ON_POLICY = tuple(_registry)
"""This package's tasks register an agent config for each of these. All others are converted from one of those."""

_OFF_POLICY = "isaaclab_sapg:OffPolicy"
_SMALL = {"algorithm.batch_size": 256, "algorithm.replay_size": 10**6, "algorithm.learning_rate": 1e-3}
_SMALL_MLPS = _SMALL | {"actor.hidden_dims": [128, 128], "critic.hidden_dims": [256, 128]}
_RESIDUAL = {"residual": True, "activation": "relu", "obs_normalization": False}

register_algorithm("sac", _OFF_POLICY, defaults={"num_steps_per_env": 8}, cpu_defaults=_SMALL_MLPS)
register_algorithm(
    "pql",
    _OFF_POLICY,
    defaults={"num_steps_per_env": 8, "algorithm": {"policy": "deterministic", "actor_interval": 2}},
    cpu_defaults=_SMALL_MLPS,
)
register_algorithm(
    "flash_sac",
    _OFF_POLICY,
    defaults={
        "num_steps_per_env": 8,
        "actor": _RESIDUAL | {"hidden_dims": [128, 128]},
        "critic": _RESIDUAL | {"hidden_dims": [256, 256]},
        "algorithm": {"batch_size": 2048, "updates_per_step": 2, "actor_interval": 2, "replay_size": 10**7},
        "algorithm.warmup_steps": 100,
        "algorithm.tau": 0.01,
        "algorithm.learning_rate": 3e-4,
        "algorithm.final_learning_rate": 1.5e-4,
        "algorithm.weight_decay": 0.0,
        "algorithm.max_grad_norm": None,
        "algorithm.num_atoms": 101,
        "algorithm.reward_normalization": True,
        "algorithm.reward_scale": 1.0,
        "algorithm.held_noise_steps": 16,
        "algorithm.entropy": {"initial_temperature": 0.01, "learning_rate": 3e-4, "target_std": 0.15},
    },
    cpu_defaults=_SMALL
    | {"actor.hidden_dims": [48], "critic.hidden_dims": [64], "algorithm.updates_per_step": 6, "algorithm.tau": 0.05}
    | {"algorithm.final_learning_rate": 5e-4, "algorithm.entropy.learning_rate": 1e-3, "algorithm.warmup_steps": 32},
)
register_algorithm(
    "cem_rl",
    "isaaclab_sapg:CemRl",
    defaults={
        "num_steps_per_env": 8,
        "actor": {"hidden_dims": [400, 300], "activation": "tanh"},
        "critic": {"hidden_dims": [400, 300], "activation": "lrelu"},
        "algorithm": {"policy": "deterministic", "n_steps": 1, "tau": 0.005, "batch_size": 100, "replay_size": 10**6},
        "algorithm.learning_rate": 1e-3,
        "algorithm.weight_decay": 0.0,
        "algorithm.max_grad_norm": None,
        "algorithm.noise": {"target_std": 0.2, "target_clip": 0.5},
    },
    cpu_defaults={
        **_SMALL_MLPS,
        "algorithm": {"n_steps": 3, "tau": 0.05},
        "algorithm.cem": {"generation_steps": 200, "critic_updates": 100, "actor_updates": 50},
    },
)
register_algorithm(
    DISTILLATION, "isaaclab_sapg:Distill", defaults={"max_iterations": 300, "actor.distribution_cfg.init_std": 0.1}
)
