"""Reads an experiment file and the files in its ``defaults`` list, and fills in their ``${...}`` references."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from isaaclab_sapg.config.typed_yaml import load_yaml, walk
from isaaclab_sapg.core.validation import InputError, suggest

MAX_BYTES, MAX_FILES = 100_000, 30

_SELF = "_self_"
_SUFFIXES = (".yaml", ".yml")
_ADDED_UP = ("overrides", "variants")
_REFERENCE = re.compile(r"\$\{\s*(\.*)([^${}:]*?)\s*\}")

Document = dict[str, Any]


def read_documents(path: Path) -> dict[Path, Document]:
    """Return each file's settings, in the order in which they apply. A file that is named twice applies once."""
    if not path.is_file():
        others = [str(other) for other in _yaml_files(path.parent)]
        raise InputError(f"There is no experiment file {path}. {suggest(path, others) if others else ''}".strip())
    documents: dict[Path, Document] = {}
    for file, document in _with_defaults(path, [], set()):
        replaced = {key for key, value in document.items() if key not in _ADDED_UP or value is None} - {"overrides"}
        documents = {name: {k: v for k, v in old.items() if k not in replaced} for name, old in documents.items()}
        documents[file] = document
    return dict(zip(documents, _resolved(list(documents.values()), path), strict=True))


def parse(content: bytes | str, source: object) -> Any:
    """Return YAML as plain values. Numbers that are keys become text, because they name folders."""
    try:
        return _with_text_keys(load_yaml(content, source))
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line} is not valid YAML: {error.problem}.") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{source} is not UTF-8 text ({error.reason}). Save it as that.") from error
    except ValueError as error:
        raise InputError(f"{source} is not valid YAML: {error}.") from error


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key) if type(key) in (int, float) else key: _with_text_keys(item) for key, item in value.items()}
    return [_with_text_keys(item) for item in value] if isinstance(value, list) else value


def _with_defaults(path: Path, chain: list[Path], seen: set[Path]) -> Iterator[tuple[Path, Document]]:
    """``chain`` holds the files that led to this one, and ``seen`` all that have been read."""
    if any(path.samefile(other) for other in chain):
        circle = " -> ".join(map(str, (*chain, path)))
        raise InputError(f"The defaults lead in a circle: {circle}. Remove one. A file calls itself {_SELF}.")
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    if len(seen) > MAX_FILES:
        raise InputError(f"The defaults of {chain[0]} lead to more than {MAX_FILES} files. Join some of them.")
    document = _read(path)
    listed = document.pop("defaults", None) or []
    names = listed if isinstance(listed, list) else [listed]
    for name in names if _SELF in names else [*names, _SELF]:
        if name == _SELF:
            yield path, document
        else:
            yield from _with_defaults(_find(name, path), [*chain, path], seen)


def _read(path: Path) -> Document:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is too large for an experiment file, which has at most {MAX_BYTES:,} bytes.")
        document = parse(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if not isinstance(document, dict | None):
        raise InputError(f"{path} must hold 'key: value' settings, not {document!r:.60}.")
    return document or {}


def _find(name: Any, naming: Path) -> Path:
    """Return the file that an entry of ``defaults`` means. Its suffix may be left out."""
    if isinstance(name, dict | list):
        raise InputError(f"{naming}: defaults must list files, such as [base, sizes/small, {_SELF}], not {name!r:.60}.")
    path = naming.parent / str(name)
    others = _yaml_files(path.parent)
    found = [other for other in others if path.name in (other.name, other.stem)]
    if len(found) > 1:
        raise InputError(f"{naming}: '{name}' in defaults may be {found[0]} or {found[1]}. Add the suffix.")
    if not found:
        hint = suggest(path.name, [other.stem for other in others]) if others else ""
        raise InputError(f"{naming}: there is no file for '{name}' in defaults. {hint}".strip())
    return found[0]


def _yaml_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix.lower() in _SUFFIXES and file.is_file())


def _resolved(documents: list[Document], path: Path) -> list[Document]:
    """A reference in any file sees the settings of all files together."""
    context = reduce(_joined, documents) | {_SELF: documents}
    for _ in walk((documents, context), lambda chain: _inner_values(chain, context), path):
        pass  # OmegaConf has no limits of its own.
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(context)[_SELF], resolve=True)
    except (OmegaConfBaseException, RecursionError) as error:
        key = re.sub(rf"^{_SELF}\[\d+\]\.?", "", str(getattr(error, "full_key", None) or ""))
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot read {path}{f' at {key}' if key else ''}: {cause}") from error
    return resolved


def _joined(old: Any, new: Any, key: Any = None) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _joined(old.get(name), value, name) for name, value in new.items()}
    if key == "overrides" and old:
        return [entry for part in (old, new or []) for entry in (part if isinstance(part, list) else [part])]
    return new


def _inner_values(chain: tuple[Any, ...], root: Document) -> Iterator[tuple[Any, ...]]:
    """Yield what ``chain[0]`` holds or refers to. A chain is a value, then its container, and so on up to the root."""
    value = chain[0]
    if isinstance(value, dict | list):
        yield from ((item, *chain) for item in (value.values() if isinstance(value, dict) else value))
    elif isinstance(value, str):
        for dots, name in _REFERENCE.findall(value):
            target = (dots and chain[len(dots) :]) or (root,)
            for key in re.findall(r"[^.\[\]]+", name):
                items = {str(i): item for i, item in enumerate(target[0])} if isinstance(target[0], list) else target[0]
                target = (items.get(key) if isinstance(items, dict) else None, *target)
            yield target
