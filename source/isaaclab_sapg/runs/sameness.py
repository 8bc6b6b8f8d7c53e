"""Whether two sets of settings are the same experiment."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from isaaclab_sapg.validation import InputError

_INCIDENTAL = (
    *("max_iterations", "save_interval", "keep_last", "check_for_nan", "experiment_name", "run_name", "log_dir"),
    *("logger*", "*_project", "device", "torch_compile_mode", "micro_batch_size", "grad_reduce_bucket_mb"),
    *("video_*", "viewer.*", "visualizer*", "default_visualizer*", "fell_back_to_cpu", "deterministic", "metric"),
    *("num_threads", "nconmax", "nccdmax", "njmax", "fall_back", "chosen_settings", "console", "gpu_*"),
)
"""The last parts of the keys that say where, how long or how fast a run trains, and not what it learns."""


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


def check_unchanged(saved: Mapping[str, Any], present: Mapping[str, Any]) -> None:
    """Raise :class:`InputError`, naming the setting, unless a resumed run is the same experiment as before."""
    if changed := differences(saved, present):
        (key, (before, now)), *others = changed.items()
        more = f" (and {len(others)} more, such as {others[0][0]})" if others else ""
        raise InputError(
            f"This folder holds another experiment: {key} was {before!r:.60} and is now {now!r:.60}{more}. Change it"
            " back to resume, or use another folder."
        )
