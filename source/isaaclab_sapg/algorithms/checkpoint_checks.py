"""Refuses a checkpoint of another network by name, before anything has been loaded from it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from isaaclab_sapg.core.plain import as_plain
from isaaclab_sapg.core.trees import flattened
from isaaclab_sapg.core.validation import InputError

from .legacy_keys import LEGACY_MODEL_KEYS
from .model_cfg import ROLES

_FOR_TRAINING = ("zero_init_bias", "init_std", "learn_std", "std_range", *LEGACY_MODEL_KEYS)
"""The keys of a model that do not change what given weights compute."""


def check_has(checkpoint: dict[str, Any], wanted: Mapping[str, bool], parts: Iterable[str]) -> None:
    """Raise :class:`InputError` if one of these parts is wanted, and the checkpoint lacks it."""
    for name in parts:
        if wanted.get(name) and f"{name}_state_dict" not in checkpoint:
            raise InputError(f"The checkpoint has no {name}. To load its actor alone, pass load_cfg={{'actor': True}}.")


def check_same_policies(checkpoint: dict[str, Any], cfg: Mapping[str, Any]) -> None:
    """Raise :class:`InputError` if the checkpoint has another number of policies, or other latents, than the config."""
    _check_same(checkpoint["config"], cfg, "num_policies|latent_dim", "algorithm")


def check_same_network(checkpoint: dict[str, Any], cfg: Mapping[str, Any], roles: Iterable[str] = ROLES) -> None:
    """Raise :class:`InputError`, naming the setting, if these models would compute something else with its weights.

    A setting counts if both the checkpoint and the training config ``cfg`` have it. rsl_rl's own runner saves none.
    """
    saved = checkpoint["config"]
    for role in roles:
        if role == "critic":
            _check_same(saved, cfg, "shared_trunk|shared_modules|value_normalization", "algorithm")
        _check_same(saved, cfg, role, "obs_groups")
        _check_same(saved, cfg, ".*", role)


def _check_same(saved: Mapping[str, Any], present: Mapping[str, Any], keys: str, section: str) -> None:
    """``keys`` is a regular expression."""
    theirs, ours = (flattened(as_plain(cfg.get(section) or {})) for cfg in (saved, present))
    for key in ours:
        counts = key in theirs and re.fullmatch(keys, key) and key.rpartition(".")[2] not in _FOR_TRAINING
        if counts and _normalized(key, theirs[key]) != _normalized(key, ours[key]):
            raise InputError(
                f"The checkpoint was trained with {section}.{key}={theirs[key]}, not {ours[key]}. Use its value."
            )


def _normalized(key: str, value: Any) -> Any:
    """Return the value in a form that ignores a class's module, upper case, and tuple against list."""
    if isinstance(value, list | tuple):
        return [_normalized(key, item) for item in value]
    if key.endswith("class_name"):
        name = re.split("[.:]", str(value))[-1]
        return {"PaperMLPModel": "MLPModel", "PaperRNNModel": "RNNModel"}.get(name, name)
    return value.lower() if key in ("rnn_type", "activation") and isinstance(value, str) else value


def check_fits(saved: Mapping[str, Any], present: Mapping[str, Any], name: str, whole: bool = True) -> None:
    """Raise :class:`InputError` for the first tensor whose shape differs or, with ``whole``, that is missing."""
    theirs, ours = (
        {key: tuple(value.shape) for key, value in flattened(state).items() if hasattr(value, "shape")}
        for state in (saved, present)
    )
    for key in {**theirs, **ours}:
        if theirs.get(key) != ours.get(key) and (whole or key in theirs.keys() & ours):
            remedy = "Use the task, algorithm, preset and model settings that it was trained with."
            if key.startswith("rnn_norm."):
                remedy = f"rsl_rl's RNNModel has no LayerNorm: set {name}.rnn_layer_norm=false."
            raise InputError(
                f"The checkpoint does not fit this network: {name}.{key.removeprefix('model.')} is"
                f" {theirs.get(key, 'absent')} there and {ours.get(key, 'absent')} here. {remedy}"
            )
