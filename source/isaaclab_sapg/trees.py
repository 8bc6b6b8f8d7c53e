"""Nested dicts of settings."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

_INCIDENTAL = (
    *("max_iterations", "save_interval", "keep_last", "check_for_nan", "experiment_name", "run_name", "log_dir"),
    *("logger*", "*_project", "device", "torch_compile_mode", "micro_batch_size", "grad_reduce_bucket_mb"),
    *("video_*", "viewer.*", "visualizer*", "default_visualizer*", "fell_back_to_cpu", "deterministic", "metric"),
    *("num_threads", "nconmax", "nccdmax", "njmax", "fall_back"),
)
"""The last parts of the keys that say where, how long or how fast a run trains, and not what it learns."""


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


def is_incidental(key: str) -> bool:
    """Whether two runs that differ in this setting are still the same experiment."""
    return any(fnmatchcase(f".{key}", f"*.{pattern}") for pattern in _INCIDENTAL)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return both values of each flattened setting that makes ``new`` another experiment than ``old``.

    A key that only one side has is a setting that a release added or dropped, and does not count. A group of settings
    that the other side has set to none does.
    """

    def value(settings: Mapping[str, Any], key: str) -> Any:
        if key in settings:
            return settings[key]
        return "set" if any(other.startswith(f"{key}.") for other in settings) else {**old, **new}[key]

    pairs = {key: (value(old, key), value(new, key)) for key in {**old, **new} if not is_incidental(key)}
    return {key: pair for key, pair in pairs.items() if repr(pair[0]) != repr(pair[1]) and pair[0] != pair[1]}
