"""MuJoCo's C library and structs, as compiled code needs them. The layouts are those that MuJoCo publishes."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import mujoco
import numba
import numpy as np
from mujoco.introspect import ast_nodes, enums, structs
from numba.extending import intrinsic

_PATH = str(next(Path(mujoco.__file__).parent.glob("*mujoco.*[0-9l]")))
LIBRARY = ctypes.CDLL(_PATH)
llvmlite.binding.load_library_permanently(_PATH)

_SCALARS = {
    "mjtNum": np.float64,
    "mjtSize": np.int64,
    "mjtByte": np.uint8,
    "mjtBool": np.bool_,
    "double": np.float64,
    "float": np.float32,
    "int": np.intc,
    "unsigned int": np.uintc,
    "char": np.byte,
    "size_t": np.uintp,
    "uintptr_t": np.uintp,
    "uint64_t": np.uint64,
}


def function(name: str, *more_arguments: Any) -> Any:
    """Return MuJoCo's function of a model and its data for compiled code. Unlike one from ctypes, it can be cached."""
    return numba.types.ExternalFunction(name, numba.void(numba.intp, numba.intp, *more_arguments))


@contextmanager
def without_timers() -> Iterator[None]:
    """Keep MuJoCo from reading the clock at every stage of a step, which its Python bindings ask it to do."""
    clock = ctypes.c_void_p.in_dll(LIBRARY, "mjcb_time")
    before, clock.value = clock.value, None
    try:
        yield
    finally:
        clock.value = before


@cache
def struct_type(name: str) -> np.dtype:
    """Return the record type of a struct such as ``mjData``. Pointers become addresses."""
    return np.dtype([(field.name, _field_type(field.type)) for field in structs.STRUCTS[name].fields], align=True)


def struct_view(instance: Any, name: str) -> np.ndarray:
    """Return the struct behind an ``MjModel`` or ``MjData`` as one writable record. Keep ``instance`` alive."""
    kind = struct_type(name)
    return np.frombuffer((ctypes.c_char * kind.itemsize).from_address(instance._address), kind)


def _field_type(node: Any) -> Any:
    if isinstance(node, ast_nodes.PointerType):
        return np.uintp
    if isinstance(node, ast_nodes.ArrayType):
        return _field_type(node.inner_type), tuple(node.extents)
    if isinstance(node, ast_nodes.AnonymousStructDecl):
        return np.dtype([(field.name, _field_type(field.type)) for field in node.fields], align=True)
    if node.name in enums.ENUMS:
        return np.intc
    return _SCALARS.get(node.name) or struct_type(node.name)


def _array_at(kind: Any) -> Any:
    """Return a compiled function that views the memory at an address as an array of a given shape."""

    @intrinsic
    def pointer(context: Any, address: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return numba.types.CPointer(kind)(address), lower

    return numba.njit(lambda address, size: numba.carray(pointer(address), size))


floats_at, doubles_at, ints_at, addresses_at = map(_array_at, (numba.float32, numba.float64, numba.intc, numba.int64))
