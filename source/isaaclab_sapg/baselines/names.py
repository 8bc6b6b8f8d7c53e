"""The values of ``--algo``: the ensembles and the baselines. Imports nothing heavy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isaaclab_sapg.ensemble.config.recipes import ALGORITHMS, STOCK, algorithm_with

PBT = "pbt"
PBT_CLASS = "isaaclab_sapg.baselines.pbt.population:Population"

ALGO_CHOICES = (*ALGORITHMS, PBT, STOCK)
"""Our tasks have an agent config for each."""


def name_of(settings: Mapping[str, Any]) -> str:
    """Return the name that fits the flattened keys of ``cfg["algorithm"]``."""
    return PBT if settings.get("class_name") == PBT_CLASS else algorithm_with(settings)


def is_pbt(cfg: Mapping[str, Any]) -> bool:
    return cfg["algorithm"].get("class_name") == PBT_CLASS
