"""Refuses a checkpoint of another network by name, before anything has been loaded from it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isaaclab_sapg.ensemble.config.convert import TrainCfg
from isaaclab_sapg.trees import flattened
from isaaclab_sapg.validation import InputError

_ALGORITHM_KEYS = ("num_policies", "latent_dim", "shared_trunk", "value_normalization")
_MODEL_KEYS = (
    *("class_name", "hidden_dims", "activation", "obs_normalization", "latent_layer"),
    *("rnn_type", "rnn_hidden_dim", "rnn_num_layers", "rnn_layer_norm"),
)


def check_same_network(checkpoint: dict[str, Any], cfg: TrainCfg) -> None:
    """Raise :class:`InputError`, naming the setting, if an ensemble's weights belong to another kind of network."""
    saved, present = checkpoint["ensemble_cfg"], cfg.as_dict()
    for section in (name for name in present if name in saved):
        for key in _ALGORITHM_KEYS if section == "algorithm" else _MODEL_KEYS:
            if key in saved[section] and key in present[section] and saved[section][key] != present[section][key]:
                raise InputError(
                    f"The checkpoint was trained with {section}.{key}={saved[section][key]}, not"
                    f" {present[section][key]}. Use its value."
                )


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
