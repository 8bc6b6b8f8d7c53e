"""Nested dicts of settings."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return ``base`` with ``changes`` applied, descending into dicts."""
    result = dict(base)
    for key, value in changes.items():
        both_dicts = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_dicts else value
    return result


def flattened(tree: Mapping[str, Any]) -> dict[str, Any]:
    """Return the leaves by their dotted keys, such as ``coupling.beta``."""
    leaves: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping) and value:
            leaves |= {f"{key}.{inner}": leaf for inner, leaf in flattened(value).items()}
        else:
            leaves[str(key)] = value
    return leaves


def nested(leaves: Mapping[str, Any]) -> dict[str, Any]:
    """Undo :func:`flattened`."""
    tree: dict[str, Any] = {}
    for key, branch in leaves.items():
        for part in reversed(key.split(".")):
            branch = {part: branch}
        tree = merged(tree, branch)
    return tree


def without(tree: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """Return a copy that lacks these dotted keys."""
    result = {}
    for name, value in tree.items():
        inner = [key.removeprefix(f"{name}.") for key in keys if key.startswith(f"{name}.")]
        if name not in keys:
            result[name] = without(value, inner) if inner and isinstance(value, Mapping) else value
    return result
