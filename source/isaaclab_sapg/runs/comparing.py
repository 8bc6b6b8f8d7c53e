"""Compares a run's stored config with another one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError

_INCIDENTAL = (
    *("max_iterations", "save_interval", "keep_last", "check_for_nan", "experiment_name", "run_name", "log_dir"),
    *("logger*", "*_project", "device", "torch_compile_mode", "micro_batch_size", "grad_reduce_bucket_mb"),
    *("video_*", "viewer.*", "visualizer*", "default_visualizer*", "fell_back_to_cpu", "deterministic", "metric"),
    *(
        "num_threads",
        "nconmax",
        "nccdmax",
        "njmax",
        "fall_back",
        "multi_gpu",
        "console",
        "gpu_*",
        "student_observations",
    ),
)
"""The last parts of the keys that say where, how long or how fast a run trains, and not what it learns."""


def is_incidental(key: str) -> bool:
    """Whether two runs that differ in this setting are still the same experiment."""
    return any(fnmatchcase(f".{key}", f"*.{pattern}") for pattern in _INCIDENTAL)


class Difference(NamedTuple):
    """A setting, or a group of settings, with two values. A side that lacks it has None."""

    path: tuple[Any, ...]
    stored: Any
    present: Any
    is_stored: bool = True
    """Whether the stored config has the key."""

    @property
    def key(self) -> str:
        return ".".join(map(str, self.path))

    def overlaps(self, keys: Iterable[str]) -> bool:
        """Whether it is one of these dotted keys, lies below one, or holds one."""
        return any(f"{self.key}.".startswith(f"{key}.") or key.startswith(f"{self.key}.") for key in keys)


def differences(stored: Any, present: Any, path: tuple[Any, ...] = ()) -> list[Difference]:
    """Return all that makes ``present`` another experiment than ``stored``, also the keys that only one of them has."""
    if path and is_incidental(".".join(map(str, path))):
        return []
    if isinstance(stored, list | tuple) and isinstance(present, list | tuple) and len(stored) == len(present):
        inner = differences(dict(enumerate(stored)), dict(enumerate(present)), path)
        has_groups = any(isinstance(item, Mapping) for item in stored)
        return inner if has_groups or not inner else [Difference(path, stored, present)]
    if isinstance(stored, Mapping) and isinstance(present, Mapping):
        return [
            found if key in stored else found._replace(is_stored=False)
            for key in {**stored, **present}
            for found in differences(stored.get(key), present.get(key), (*path, key))
        ]
    return [] if stored == present or repr(stored) == repr(present) else [Difference(path, stored, present)]


def refuse(changes: list[Difference]) -> None:
    """Raise :class:`InputError`, naming the setting, if a run is to be resumed with any of these changes."""
    if changes:
        (first, *others), more = changes, ""
        before, now = ("set" if isinstance(value, Mapping) else value for value in (first.stored, first.present))
        if others:
            more = f" (and {len(others)} more, such as {others[0].key})"
        raise InputError(
            f"This folder holds another experiment: {first.key} was {before!r:.60} and is now {now!r:.60}{more}."
            " Change it back to resume, or use another folder."
        )


def listed(settings: Iterable[str], most: int = 4) -> str:
    """Return the first few for a message."""
    names = list(settings)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def say_kept(changes: Iterable[Difference], overrides: Iterable[str] = ()) -> None:
    """Tell the user which stored settings a resumed run keeps, where a new run would have others."""
    values = (f"{change.key}={'...' if isinstance(change.stored, Mapping) else change.stored}" for change in changes)
    if kept := listed([*overrides, *values]):
        logger.info(f"The run goes on as it was saved, with {kept}. A new run would have other values.")
