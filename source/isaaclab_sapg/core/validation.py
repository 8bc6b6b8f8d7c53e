"""Errors for bad input, worded the same way everywhere."""

from __future__ import annotations

import difflib
import math
import numbers
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

MAX_COUNT = 10**18
"""The largest number of environments, steps or iterations. It fits into 64 bits."""


class InputError(ValueError):
    """Something that the user asked for cannot be done. The commands print it without a traceback."""


class NonFiniteError(ValueError):
    """Training met a NaN or an infinity, and stopped before it could be saved."""


class TooLargeError(MemoryError):
    """The run does not fit into the device's memory."""


class SaveError(OSError):
    """A run's files could not be written. Its earlier checkpoints are intact."""


RUN_ERRORS = (NonFiniteError, TooLargeError, SaveError)
"""What stops a run that has started. The commands print these without a traceback too."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """Return a sentence that names the choice nearest to ``word``, and all choices if they are few."""
    options = {choice.lower(): choice for choice in choices}
    few = len(options) <= 12
    nearest = difflib.get_close_matches(str(word).lower(), options, n=1, cutoff=0.5 if few else 0.0)
    guess = f"Did you mean '{options[nearest[0]]}'?" if nearest else ""
    return f"{guess} Choose from: {', '.join(options.values())}.".strip() if few else guess


def check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    """Raise :class:`InputError` unless the setting ``name`` is one of ``choices``."""
    choices = list(choices)
    if value not in choices:
        raise InputError(f"{name} cannot be {value!r}. {suggest(value, choices)}")


def check_range(
    name: str, value: Any, *, least: float | None = None, above: float | None = None, most: float | None = None
) -> None:
    """Raise :class:`InputError` unless the setting ``name`` is a finite number within the given bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not _is_finite(value):
        raise InputError(f"{name} must be a finite number, not {value!r:.60}.")
    number = float(value)
    if (
        (least is not None and number < least)
        or (above is not None and number <= above)
        or (most is not None and number > most)
    ):
        bounds = {"at least": least, "above": above, "at most": most}
        wanted = " and ".join(f"{words} {bound}" for words, bound in bounds.items() if bound is not None)
        raise InputError(f"{name} must be {wanted}, not {value}.")


def _is_finite(number: Any) -> bool:
    try:
        return math.isfinite(number)
    except OverflowError:  # An integer of over 308 digits.
        return False


def check_settings(prefix: str, cfg: Any, keys: str, **bounds: float) -> None:
    """Apply :func:`check_range` to the settings of ``cfg`` named in ``keys``, and to each entry of a tuple or dict.

    A setting that is None passes. One whose name ends in ``_range`` must also be in rising order.
    """
    for key in keys.split():
        setting = attrgetter(key)(cfg)
        values = list(setting.values()) if isinstance(setting, Mapping) else setting
        for value in values if isinstance(values, list | tuple) else [values]:
            if value is not None:
                check_range(f"{prefix}.{key}", value, **bounds)
        if key.endswith("_range") and values[0] > values[1]:
            raise InputError(f"{prefix}.{key} must be (low, high), not {values}.")


def check_key(prefix: str, key: str, known: Iterable[str]) -> None:
    """Raise :class:`InputError` unless ``key`` is one of the settings under ``prefix``."""
    known = list(known)
    if key not in known:
        raise InputError(f"There is no setting {prefix}.{key}. {suggest(key, known)}")
