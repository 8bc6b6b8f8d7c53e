"""Applies ``env.*`` and ``agent.*`` overrides. Isaac Lab's own commands accept any key and any value in silence."""

from __future__ import annotations

import ast
import math
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import MISSING, is_dataclass
from types import GenericAlias, NoneType
from typing import Any, get_args

from isaaclab_sapg.core.schema import as_type
from isaaclab_sapg.core.trees import nested
from isaaclab_sapg.core.validation import InputError, check_key, check_range

_WORDS = {"true": True, "false": False, "none": None, "null": None}

TOLERANCE = "env.curriculum.initial_tolerance"
CURRICULUM_STARTS = (TOLERANCE, "env.scene.terrain.max_init_terrain_level")
"""An override of one of these takes the place of the checkpoint's curriculum."""


def parse_value(text: str) -> Any:
    """Read a value as Isaac Lab does, as a Python literal. Lists may also hold bare words, as in Hydra."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    if text.startswith(("[", "{")):
        import yaml  # Isaac Lab brings it. The learner's benchmark must run without.

        from .typed_yaml import load_yaml

        with suppress(yaml.YAMLError):
            return load_yaml(text, f"{text:.40}")
    return text


def keys_of(overrides: Iterable[str]) -> set[str]:
    return {override.partition("=")[0] for override in overrides}


def as_tree(settings: Mapping[str, str]) -> dict[str, Any]:
    """Return settings with dotted keys and values as text as nested dicts."""
    return nested({key: parse_value(text) for key, text in settings.items()})


def apply_override(root: Any, key: str, text: str) -> None:
    """Set the existing setting ``key``, such as ``env.scene.num_envs``, in the config ``root`` of its first part."""
    prefix, *parts = key.split(".")
    owner = value = root
    for part in parts:
        owner, children = value, _children(value)
        if isinstance(owner, type(MISSING)):
            remedy = "Set agent.actor.* and agent.critic.*" if prefix == "agent.policy" else "Set the keys that it has"
            raise InputError(f"There is no setting {key}: this task's config has no {prefix}. {remedy} instead.")
        if not children:
            raise InputError(f"There is no setting {key}: {prefix} is {owner!r} and has no keys.")
        check_key(prefix, part, children)
        prefix, value = f"{prefix}.{part}", children[part]
    declared = _annotation(owner, parts[-1])
    if not is_dataclass(value):
        new_value = _convert(key, text, value, declared)
    elif parse_value(text) is not None:
        raise InputError(f"{key} is a group of settings. Set one of its keys, such as {next(iter(_children(value)))}.")
    elif owner is root and is_dataclass(declared) and key.startswith("env."):
        raise InputError(f"{key} cannot be none. Set its keys instead.")
    else:
        new_value = None  # This is how Isaac Lab removes an asset or a manager's term.
    if isinstance(owner, dict):
        owner[parts[-1]] = new_value
    elif isinstance(owner, list):
        owner[int(parts[-1])] = new_value
    else:
        setattr(owner, parts[-1], new_value)


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, Mapping):
        return {str(key): value for key, value in node.items()}
    if isinstance(node, list):
        return {str(index): value for index, value in enumerate(node)}
    return {key: value for key, value in vars(node).items() if not key.startswith("_")} if is_dataclass(node) else {}


def _convert(key: str, text: str, old: Any, declared: Any) -> Any:
    """Return the text as the declared type, or as the old value's if the config itself ignores the declaration."""
    if parse_value(text) is None and NoneType in get_args(declared):
        return None
    if declared is not None:
        try:
            as_type(key, old, declared)
        except InputError:
            declared = None
    annotation = declared or _type_like(old)
    value = parse_value(text)
    if annotation is int and isinstance(value, float) and declared is None:
        annotation = float  # Many configs write 1 for 1.0.
    if annotation is str and not isinstance(value, str):
        value = text
    value = as_type(key, value, annotation)
    if isinstance(value, float) and isinstance(old, int | float) and math.isfinite(old):
        check_range(key, value)
    return value


def _annotation(owner: Any, name: str) -> Any:
    """Return the type that the most basic config class declares for a field, or None if none can be resolved.

    ``configclass`` invents annotations for fields that a subclass only assigns, so subclasses know less.
    """
    for cls in reversed(type(owner).__mro__):
        annotation = vars(cls).get("__annotations__", {}).get(name)
        if isinstance(annotation, str):
            with suppress(NameError, TypeError, AttributeError, SyntaxError):
                return eval(annotation, vars(sys.modules[cls.__module__]), dict(vars(cls)))
        elif annotation is not None and (annotation not in (int, tuple, list)):
            return annotation
    return None


def _type_like(value: Any) -> Any:
    if isinstance(value, tuple | list) and value:
        types = [float if type(item) is int else _type_like(item) for item in value]
        if all(type(item) is int for item in value):
            types = [int | float] * len(value)
        return GenericAlias(tuple, tuple(types)) if isinstance(value, tuple) else GenericAlias(list, types[0])
    return type(value) if type(value) in (bool, int, float, str) else Any
