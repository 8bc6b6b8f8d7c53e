"""Imports the classes that a config names, and checks their keyword arguments."""

from __future__ import annotations

import inspect
from collections.abc import Collection
from typing import Any

from rsl_rl.utils import resolve_callable

from .plain import as_plain
from .validation import InputError, check_key


def find_callable(key: str, name: Any) -> Any:
    """Return the class or function that the setting ``key`` names, in any of rsl_rl's spellings."""
    try:
        # Isaac Lab's names are callable strings, which rsl_rl would hand back as they are.
        return resolve_callable(str(name) if isinstance(name, str) else name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"{key}: {name!r} cannot be imported ({error}). Write it as package.module:Name.") from error


def find_class(key: str, name: Any, base: type) -> Any:
    """Return the subclass of ``base`` that the setting ``key`` names."""
    found = find_callable(key, name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{key} must name a subclass of {base.__name__}, and {as_plain(name)} is none.")
    return found


def is_rsl_rls(cls: type) -> bool:
    return cls.__module__.startswith("rsl_rl.")


def keywords_of(cls: type, supplied: Collection[str]) -> dict[str, inspect.Parameter] | None:
    """Return the constructor's parameters besides those ``supplied`` to it, or None if it takes any keyword."""
    parameters = inspect.signature(cls).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return None
    return {name: parameter for name, parameter in parameters.items() if name not in supplied}


def check_keywords(prefix: str, cls: type, given: Collection[str], supplied: Collection[str]) -> None:
    """Raise :class:`InputError` for a key that the constructor does not take, or that it needs and lacks."""
    if (parameters := keywords_of(cls, supplied)) is None:
        return
    for key in given:
        check_key(prefix, key, parameters)
    if missing := [name for name, p in parameters.items() if p.default is p.empty and name not in given]:
        raise InputError(f"{cls.__name__} needs more settings. Add {', '.join(f'{prefix}.{key}' for key in missing)}.")
