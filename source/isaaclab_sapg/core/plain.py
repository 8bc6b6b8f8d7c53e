"""Converts configs and states to plain values, which a checkpoint can hold without any code."""

from __future__ import annotations

import copy
import os
from collections import OrderedDict
from collections.abc import Mapping, MutableSequence, Sequence, Set
from typing import Any

import numpy as np
import torch

from .validation import InputError

_SCALARS: tuple[Any, ...] = (bool, int, float, complex, str, bytes)


def storable(value: Any, name: str = "") -> Any:
    """Return ``value`` as tensors and plain values, which ``torch.load`` reads with ``weights_only=True``.

    NumPy's numbers become Python's and its arrays tensors. Other mappings become dicts, other collections lists, and
    paths text. Raises :class:`InputError`, naming the entry, for anything else.
    """
    if value is None or isinstance(value, torch.Tensor | torch.Size | torch.dtype | torch.device):
        return value
    if isinstance(value, np.ndarray | np.generic):
        is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biufc"
        return torch.tensor(np.array(value)) if is_numbers else storable(value.tolist(), name)
    for kind in _SCALARS:
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        # A copy keeps the versions of the modules that a state dict carries as an attribute.
        result: Any = copy.copy(value) if type(value) is OrderedDict else {}
        result.clear()
        for key, item in value.items():
            result[storable(key, name)] = storable(item, f"{name}.{key}".lstrip("."))
        return result
    if isinstance(value, Sequence | Set):
        container = next((kind for kind in (tuple, set) if isinstance(value, kind)), list)
        return container(storable(item, f"{name}[{index}]") for index, item in enumerate(value))
    raise InputError(
        f"A checkpoint cannot hold {name}, which is a {type(value).__name__}: it could not be read without running"
        " code. Give it as tensors, numbers, text, lists and dicts."
    )


def as_plain(value: Any) -> Any:
    """Return settings as values that a checkpoint can hold. A class or function becomes its name."""
    if isinstance(value, Mapping):
        return {key: as_plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return (tuple if isinstance(value, tuple) else list)(map(as_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    for kind in (bool, int, float, str):
        if isinstance(value, kind):
            return kind(value)
    if value is None:
        return None
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"


def with_builtin_containers(value: Any) -> Any:
    """Return a copy with Python's own dicts and lists. OmegaConf's containers cannot hold classes or tuples."""
    if isinstance(value, Mapping):
        return {key: with_builtin_containers(item) for key, item in value.items()}
    return list(map(with_builtin_containers, value)) if isinstance(value, MutableSequence) else value
