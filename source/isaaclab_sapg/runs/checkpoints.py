"""Reads and writes checkpoint files."""

from __future__ import annotations

import io
import os
import zipfile
from operator import attrgetter
from pathlib import Path
from typing import Any

import torch

from isaaclab_sapg.ensemble.config.convert import TrainCfg, parse_train_cfg
from isaaclab_sapg.validation import InputError

from .folder import checkpoints, discard, write_atomically

FORMAT_VERSION = 1

_MODEL_KEYS = (
    *("class_name", "hidden_dims", "activation", "obs_normalization"),
    *("rnn_type", "rnn_hidden_dim", "rnn_num_layers", "rnn_layer_norm"),
)


class DamagedError(InputError):
    """A file that is not a whole checkpoint of anyone's."""


def write_checkpoint(checkpoint: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write the file atomically."""
    content = io.BytesIO()  # torch would report a full disk as a failure of its archive.
    torch.save(checkpoint, content)
    write_atomically(Path(path), content.getvalue())


def read_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Load a checkpoint onto the CPU, running no code from it. Raises :class:`InputError` for any other file."""
    checkpoint = read_archive(path)
    check_format(checkpoint, str(path))
    return checkpoint


def read_archive(path: str | os.PathLike[str]) -> Any:
    """Load any file of tensors and plain values in the same way."""
    if not Path(path).is_file():
        raise InputError(f"There is no checkpoint file {path}.")
    try:
        content = io.BytesIO(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        if zipfile.ZipFile(content).testzip():  # torch writes checksums, but does not check them.
            raise zipfile.BadZipFile
        content.seek(0)
        return torch.load(content, weights_only=True, map_location="cpu")
    except Exception as error:  # A damaged archive or pickle can raise nearly anything.
        raise DamagedError(
            f"{path} is damaged or is not a checkpoint ({type(error).__name__}). Use a model_<iteration>.pt file"
            " from a run folder."
        ) from error


def read_newest(folder: Path, discard_damaged: bool = False) -> tuple[Path, dict[str, Any]]:
    """Return the newest sound one of a run folder's numbered checkpoints, warning of any newer ones."""
    damaged: list[Path] = []
    for path in reversed(checkpoints(folder)):
        try:
            checkpoint = read_checkpoint(path)
        except DamagedError:
            damaged.append(path)
            continue
        for file in damaged:
            print(f"[WARNING] {file} is damaged. Using {path.name} instead.", flush=True)
            if discard_damaged:
                discard(file)
        return path, checkpoint
    raise InputError(f"Every numbered checkpoint in {folder} is damaged. Restore one, or use another folder.")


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
