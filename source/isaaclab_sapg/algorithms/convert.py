"""Converts a training config from one algorithm to another, and finds the class that checks and trains it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from isaaclab_sapg.core.classes import find_callable
from isaaclab_sapg.core.plain import with_builtin_containers
from isaaclab_sapg.core.trees import flattened, merged, nested, without
from isaaclab_sapg.core.validation import InputError

from .learner import RUNNER_COUNTS, Learner
from .registry import DEFAULT_ALGORITHM, AlgorithmSpec, get_algorithm
from .rsl_rl_ppo import RslRlPpo


def to_ensemble(ppo_cfg: Mapping[str, Any], algo: str = DEFAULT_ALGORITHM, **settings: Any) -> dict[str, Any]:
    """Return a new training config that runs ``algo`` with the networks and PPO settings of ``ppo_cfg``.

    The result holds what you gave, and leaves the defaults out. ``runner.cfg`` has all values.

    Args:
        ppo_cfg: An rsl_rl training dict. It is left unchanged.
        algo: Any registered algorithm, such as ``ppo``, ``sapg``, ``epo``, ``cpo``, ``ecpo`` or ``pbt``.
        **settings: Keys of ``cfg["algorithm"]``. Dicts are merged key by key. ``pbt`` has those of ``cfg["pbt"]``.

    Raises:
        ValueError: If a setting is unknown, out of range or without effect, or a feature is not supported.
    """
    if not isinstance(ppo_cfg, Mapping) or not isinstance(ppo_cfg.get("algorithm"), Mapping):
        raise InputError(
            "Expected an rsl_rl training dict with an 'algorithm' entry. Call to_dict() on a config class."
        )
    cfg = convert(with_builtin_containers(ppo_cfg), algo)
    sections = {key: settings.pop(key) for key in learner_class(cfg).extra_sections if key in settings}
    changes = with_builtin_containers({"algorithm": settings, **sections})
    cfg = merged(cfg, changes)
    check_have_effect(resolved := resolve(cfg), flattened(changes))
    return cfg | {key: resolved[key] for key in RUNNER_COUNTS if key in cfg}  # rsl_rl's runner reads these itself.


def learner_class(cfg: Mapping[str, Any]) -> type[Learner]:
    """Return the class that trains this config. rsl_rl's own algorithms get an adapter."""
    cls = find_callable("algorithm.class_name", cfg["algorithm"].get("class_name", "PPO"))
    return cls if isinstance(cls, type) and issubclass(cls, Learner) else RslRlPpo


def learner_of(spec: AlgorithmSpec) -> type[Learner]:
    return learner_class({"algorithm": {"class_name": spec.learner}})


def algorithm_name(cfg: Mapping[str, Any]) -> str:
    return cfg.get("algo") or learner_class(cfg).family


def convert(cfg: dict[str, Any], algo: str, for_cpu: bool = False) -> dict[str, Any]:
    """Return the config for ``algo``. The settings in which the two algorithms' defaults differ return to default."""
    source, target = get_algorithm(algorithm_name(cfg)), get_algorithm(algo)
    if source != target:
        old, new = source.defaults, target.defaults
        steps = cfg.get("num_steps_per_env")
        cfg = without(cfg, [key for key in {*old, *new} if key not in old or key not in new or old[key] != new[key]])
        cfg = learner_of(target).adopt(cfg, target.learner)
        # A runner reads these itself. The budget keeps its number of steps.
        cfg |= {key: value for key, value in new.items() if key in RUNNER_COUNTS}
        cfg.setdefault("num_steps_per_env", steps)
        if isinstance(steps, int) and cfg.get("max_iterations") and "max_iterations" not in new:
            cfg["max_iterations"] = math.ceil(cfg["max_iterations"] * steps / cfg["num_steps_per_env"])
    return merged(cfg, nested(target.cpu_defaults) if for_cpu else {}) | {"algo": algo}


def resolve(cfg: Mapping[str, Any]) -> dict[str, Any]:
    """Return the config with every default filled in, after checking it."""
    return learner_class(cfg).resolve(cfg)


def check_have_effect(cfg: Mapping[str, Any], keys: Iterable[str], prefix: str = "") -> None:
    """Raise :class:`InputError` for the first of the user's dotted keys that this resolved config would ignore."""
    idle = learner_class(cfg).idle_settings(cfg)
    for key in keys:
        for beginnings, reason in idle.items():
            if key.startswith(beginnings):
                raise InputError(f"{prefix}{key} has no effect {reason}.")
