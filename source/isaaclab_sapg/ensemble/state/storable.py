"""Makes sure that what goes into a checkpoint comes out of it again, without running any code."""

from __future__ import annotations

import copy
import os
from collections import OrderedDict
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
import torch

from isaaclab_sapg.validation import InputError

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
