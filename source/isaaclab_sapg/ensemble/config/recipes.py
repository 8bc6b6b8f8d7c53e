"""The algorithms by name: each is a set of values for the keys of one algorithm class. Imports nothing heavy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_SAPG: dict[str, Any] = {"num_policies": 6}
_EVOLUTION: dict[str, Any] = {"evolution": {"num_replaced": 1}}
_COUPLING: dict[str, Any] = {"coupling": {"beta": 0.001}}

ALGORITHMS: dict[str, dict[str, Any]] = {
    "ppo": {"num_policies": 1, "latent_dim": 0},
    "sapg": _SAPG,
    "epo": {"num_policies": 64, "aggregation": {"source": "all"}, **_EVOLUTION},
    "cpo": _SAPG | _COUPLING,
    "ecpo": _SAPG | _COUPLING | _EVOLUTION,
}
"""What each algorithm changes in the defaults of :class:`~isaaclab_sapg.ensemble.config.settings.AlgorithmCfg`."""

DEFAULT_ALGORITHM = "sapg"

PAPER_ENVS = 24_576
"""How many environments all three papers train in."""
PAPER_MINIBATCH_STEPS = 4
"""The papers' minibatch holds this many rows per environment."""

STOCK = "stock"
"""The commands' name for the baseline that is no ensemble: rsl_rl's own PPO."""


def algorithm_with(settings: Mapping[str, Any]) -> str:
    """Return the name that fits the algorithm's settings, given by keys such as ``coupling.beta``."""
    if settings.get("num_policies") == 1:
        return "ppo"
    if settings.get("evolution.num_replaced"):
        return "ecpo" if settings.get("coupling.beta") else "epo"
    return "cpo" if settings.get("coupling.beta") else "sapg"
