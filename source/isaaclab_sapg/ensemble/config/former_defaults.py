"""Defaults that have changed since version 0.1. A run that was saved with them resumes with them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from .recipes import algorithm_with

CHOSEN = "chosen_settings"
"""The entry of a training config that lists which of :data:`CHANGED` the user set, and so must not be changed back."""

CHANGED = ("value_target", "aggregation.clip", "advantage_shift")


def completed(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Return a run's flattened algorithm settings, with the keys that did not exist yet when it was saved."""
    return {"advantage_shift": _former_shift(saved), "scouting.strength": 0.0, "scouting.stall": 0.2, **saved}


def kept_defaults(saved: Mapping[str, Any], present: Mapping[str, Any], chosen: Collection[str]) -> dict[str, Any]:
    """Return the former defaults that the run has in place of today's, but for the keys in ``chosen``.

    ``saved`` and ``present`` are flattened algorithm settings.
    """
    if "num_policies" not in saved or algorithm_with(saved) != algorithm_with(present):
        return {}
    former = {"advantage_shift": _former_shift(saved)}
    if algorithm_with(saved) == "epo":
        former |= {"value_target": "n_step", "aggregation.clip": "centered"}
    saved = completed(saved)
    return {key: value for key, value in former.items() if key not in chosen and saved[key] == value != present[key]}


def notice(kept: Mapping[str, Any]) -> str:
    settings = ", ".join(f"algorithm.{key}={value}" for key, value in kept.items())
    return f"The run goes on as it was saved, with {settings}. New runs have other defaults."


def _former_shift(saved: Mapping[str, Any]) -> str:
    return "relabelled" if saved.get("aggregation.clip") == "centered" else "nothing"
