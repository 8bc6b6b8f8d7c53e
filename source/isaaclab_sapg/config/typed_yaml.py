"""Reads the YAML that users type. Refuses what the library would misread, drop, or expand without end."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import yaml

from isaaclab_sapg.core.validation import InputError

MAX_VALUES, MAX_DEPTH = 10_000, 30

_MISLEADING = re.compile(r"[-+]?([\d_]+(:[0-5]?\d)+(\.\d*)?|0[0-7_]+)")
"""YAML reads 1:5 as 65, in base 60, and 010 as 8."""
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Reads 1e-3 as a number and a date as text, as Hydra does."""


_Loader.add_implicit_resolver(f"{_TAG}float", re.compile(r"[-+]?\d[\d_]*(\.[\d_]*)?[eE][-+]?\d+$"), "-+0123456789")
_Loader.add_constructor(f"{_TAG}timestamp", lambda loader, node: node.value)


def load_yaml(content: bytes | str, source: object) -> Any:
    """Return the document. ``source`` names it in messages. Invalid YAML raises the library's own error."""
    loader = _Loader(content)
    try:
        root = loader.get_single_node()
    except RecursionError:
        raise _too_large(source) from None
    if root is None:
        return None
    for node in list(walk(root, _inner_nodes, source)):
        if isinstance(node, yaml.MappingNode):
            _check_keys(loader, node, source)
        elif isinstance(node, yaml.ScalarNode):
            _check_number(loader, node, source)
    return loader.construct_document(root)


def walk(root: Any, children: Callable[[Any], Iterable[Any]], source: object) -> Iterator[Any]:
    """Yield a tree's nodes, a shared one as often as it is used. Raises :class:`InputError` past the limits."""
    waiting, count = [(root, 0)], 1
    while waiting:
        node, depth = waiting.pop()
        inner = [(child, depth + 1) for child in children(node)]
        count += len(inner)
        if count > MAX_VALUES or depth > MAX_DEPTH:
            raise _too_large(source)
        waiting += reversed(inner)
        yield node


def _too_large(source: object) -> InputError:
    return InputError(
        f"{source} expands to more than {MAX_VALUES:,} values or {MAX_DEPTH} levels. Look for aliases or ${{...}}"
        " that repeat each other or refer to themselves."
    )


def _inner_nodes(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [part for pair in node.value for part in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _check_keys(loader: _Loader, mapping: yaml.MappingNode, source: object) -> None:
    seen: set[Any] = set()
    for node, _ in mapping.value:
        if isinstance(node, yaml.ScalarNode) and node.tag != f"{_TAG}merge":
            key = loader.construct_object(node)
            if seen & {key, str(key)}:
                raise InputError(
                    f"{source}, line {node.start_mark.line + 1}: duplicate key {node.value}. Rename or remove one."
                )
            seen |= {key, str(key)}


def _check_number(loader: _Loader, node: yaml.ScalarNode, source: object) -> None:
    if node.tag in (f"{_TAG}int", f"{_TAG}float") and _MISLEADING.fullmatch(node.value):
        value = loader.construct_object(node)
        if ":" in node.value or value != int(node.value.replace("_", "")):
            raise InputError(
                f"{source}: YAML reads {node.value} as {value}. List numbers one by one, such as [1, 2, 3],"
                " without leading zeros, or put text in quotes."
            )
