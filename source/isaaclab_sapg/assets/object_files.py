"""Finds the files that ``env.object_files`` names. Imports nothing heavy."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from isaaclab_sapg.core.validation import InputError

USD_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
_SUFFIXES = (".obj", ".stl", ".glb", *USD_SUFFIXES)


def find_object_files(entries: Iterable[str]) -> list[str]:
    """Return absolute paths. A folder stands for all mesh files below it, in the order of their names."""
    files: list[Path] = []
    for path in (Path(entry).expanduser().resolve() for entry in entries):
        if not path.exists():
            raise InputError(f"env.object_files: there is no {path}.")
        below = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
        if not (found := [file for file in below if file.suffix.lower() in _SUFFIXES and file.is_file()]):
            raise InputError(f"env.object_files: {path} is no OBJ, STL, GLB or USD file, and holds none.")
        files += found
    if not files:
        raise InputError("env.object_files is empty. List a file or a folder, or leave the key out.")
    return list(map(str, dict.fromkeys(files)))
