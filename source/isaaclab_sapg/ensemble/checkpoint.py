"""Reads and writes checkpoint files."""

from __future__ import annotations

import os
from operator import attrgetter
from pathlib import Path
from typing import Any

import torch

from isaaclab_sapg.validation import InputError

from .convert import TrainCfg, parse_train_cfg

FORMAT_VERSION = 1

_MODEL_KEYS = (
    *("class_name", "hidden_dims", "activation", "obs_normalization"),
    *("rnn_type", "rnn_hidden_dim", "rnn_num_layers", "rnn_layer_norm"),
)


def write_checkpoint(checkpoint: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write the file in one step, so that a crash or a full disk never leaves half of it under its name."""
    path = Path(path)
    partial = path.with_name(f".partial-{os.getpid()}")
    try:
        with partial.open("wb") as file:
            torch.save(checkpoint, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Load a checkpoint onto the CPU, running no code from it. Raises :class:`InputError` for any other file."""
    if not Path(path).is_file():
        raise InputError(f"There is no checkpoint file {path}.")
    try:
        checkpoint = torch.load(path, weights_only=True, map_location="cpu")
    except Exception as error:  # A damaged archive or pickle can raise nearly anything.
        raise InputError(
            f"{path} is damaged or is not a checkpoint ({type(error).__name__}). Use a model_<iteration>.pt file"
            " from a run folder."
        ) from error
    check_format(checkpoint, str(path))
    return checkpoint


def check_format(checkpoint: Any, name: str) -> None:
    """Raise :class:`InputError` unless ``checkpoint`` was written by this or an earlier version of the package."""
    if not isinstance(checkpoint, dict) or not {"format_version", "ensemble_cfg"} <= checkpoint.keys():
        stock = isinstance(checkpoint, dict) and "actor_state_dict" in checkpoint
        hint = "It looks like stock rsl_rl's: use 'isaaclab play' for it." if stock else "Use a file that it wrote."
        raise InputError(f"{name} was not written by isaaclab_sapg. {hint}")
    if checkpoint["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{name} has checkpoint format {checkpoint['format_version']}, and this version reads up to"
            f" {FORMAT_VERSION}. Upgrade isaaclab_sapg."
        )


def check_same_network(checkpoint: dict[str, Any], cfg: TrainCfg) -> None:
    """Raise :class:`InputError`, naming the setting, if the checkpoint's weights belong to another kind of network."""
    saved = parse_train_cfg(checkpoint["ensemble_cfg"])
    keys = [f"algorithm.{key}" for key in ("num_policies", "latent_dim", "shared_trunk", "value_normalization")]
    for model in ("actor",) if cfg.critic is None else ("actor", "critic"):
        keys += [f"{model}.{key}" for key in _MODEL_KEYS]
    for key in keys:
        theirs, ours = attrgetter(key)(saved), attrgetter(key)(cfg)
        if theirs != ours:
            raise InputError(f"The checkpoint was trained with {key}={theirs}, not {ours}. Use its value.")


def check_fits(saved: dict[str, torch.Tensor], module: torch.nn.Module, name: str) -> None:
    """Raise :class:`InputError`, naming the first mismatch, unless ``saved`` has exactly the module's tensors."""
    shapes = [{key: tuple(value.shape) for key, value in state.items()} for state in (saved, module.state_dict())]
    for key in {**shapes[0], **shapes[1]}:
        theirs, ours = (state.get(key, "absent") for state in shapes)
        if theirs != ours:
            raise InputError(
                f"The checkpoint does not fit this network: {name}.{key} is {theirs} there and {ours} here. Use the"
                " task, algorithm, preset and model settings that it was trained with."
            )
