"""Types for settings, with their ranges. pydantic checks the values, and this module words its errors."""

from __future__ import annotations

import numbers
import re
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, InstanceOf, StrictBool, TypeAdapter, ValidationError

from .validation import MAX_COUNT, InputError, check_choice, check_key


def _as_number(value: Any) -> Any:
    """Accept NumPy's numbers, ``1e3`` as a whole number, and the text ``1e-3``, which PyYAML does not read as one."""
    if isinstance(value, str) and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+", value):
        value = float(value)
    if isinstance(value, numbers.Real) and not isinstance(value, int):
        return int(float(value)) if float(value).is_integer() else float(value)
    return value


_CONVERT = BeforeValidator(_as_number)
Whole = Annotated[int, Field(strict=True, ge=0, le=MAX_COUNT), _CONVERT]
Count = Annotated[int, Field(strict=True, ge=1, le=MAX_COUNT), _CONVERT]
Positive = Annotated[float, Field(strict=True, allow_inf_nan=False, gt=0), _CONVERT]
NonNegative = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0), _CONVERT]
Fraction = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0, le=1), _CONVERT]
Switch = StrictBool

_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "none": "none",
    "list": "a list in square brackets",
    "tuple": "a list in square brackets",
}
"""By the first word of pydantic's type of error."""
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def as_type(name: str, value: Any, annotation: Any) -> Any:
    """Return ``value`` as this type, or raise :class:`InputError` for the setting ``name``."""
    try:
        return _adapter(annotation).validate_python([value])[0]
    except ValidationError as error:
        raise _explained(name, value, annotation, error.errors()[0]) from None


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    """The type goes into a list, because pydantic takes no config beside a bare dataclass."""
    item = annotation if is_dataclass(annotation) else _strict(annotation)
    return TypeAdapter(list[item], config=ConfigDict(extra="forbid"))  # type: ignore[valid-type]


def _strict(annotation: Any) -> Any:
    """Return the type with strict numbers and switches. Any value passes for a class that cannot be typed as text."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, list, tuple, dict) and arguments:
        return (Union if origin is UnionType else origin)[tuple(map(_strict, arguments))]
    if origin in (Literal, Annotated) or annotation in (list, tuple, dict, str, NoneType, ...):
        return annotation
    if annotation in (int, float):
        return Annotated[annotation, Field(strict=True), _CONVERT]
    if is_dataclass(annotation):
        return InstanceOf[annotation]  # type: ignore[misc]
    return Switch if annotation is bool else Any


def _explained(name: str, value: Any, annotation: Any, error: Any) -> InputError:
    for part in error["loc"][1:]:  # It also has the names of a union's types, which are no keys.
        if isinstance(value, dict) and part in value:
            if is_dataclass(annotation):
                check_key(name, part, fields := get_type_hints(annotation))
                annotation = fields[part]
            name, value = f"{name}.{part}", value[part]
        elif isinstance(value, list | tuple) and isinstance(part, int) and part < len(value):
            name, value = f"{name}[{part}]", value[part]
    problem, context = error["type"].partition("_")[0], error.get("ctx", {})
    if problem == "literal" and (choices := re.findall("'(.*?)'", context["expected"])):
        check_choice(name, value, choices)
    if problem in ("dataclass", "dict", "is"):
        return InputError(f"{name} is a group of settings and cannot be {value!r:.60}. Set one of its keys.")
    if problem in ("too", "missing") and isinstance(value, list | tuple):
        sizes = [len(get_args(each)) for each in (annotation, *get_args(annotation)) if get_origin(each) is tuple]
        return InputError(f"{name} must have {sizes[0] if sizes else 'more'} entries, not {len(value)}.")
    bounds = [f"{words} {context[key]:g}" for key, words in _BOUNDS.items() if key in context]
    if expected := _EXPECTED.get(problem, "".join(bounds)):
        is_quoted = isinstance(value, str) and re.fullmatch(r"[-+]?[\d.]+|true|false", value, re.IGNORECASE)
        return InputError(
            f"{name} must be {expected}, not {value!r:.60}.{' Leave the quotes out.' if is_quoted else ''}"
        )
    where = f"{name}.{error['loc'][-1]}" if problem == "missing" else name
    return InputError(f"{where}: {error['msg'].removeprefix('Value error, ').rstrip('.')}.")
