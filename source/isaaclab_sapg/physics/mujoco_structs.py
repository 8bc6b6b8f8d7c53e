"""MuJoCo's C library and structs, as compiled code needs them. The layouts are those that MuJoCo publishes."""

from __future__ import annotations

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

import mujoco
import numba
import numpy as np
from mujoco.introspect import ast_nodes, enums, structs
from numba.extending import intrinsic

LIBRARY = ctypes.CDLL(str(next(Path(mujoco.__file__).parent.glob("*mujoco.*[0-9l]"))))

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
