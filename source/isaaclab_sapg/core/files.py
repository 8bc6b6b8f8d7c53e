"""Writes a file whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"
"""How the name of an unfinished file starts. Only a killed process leaves one behind."""


@contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside ``path``, with the same suffix, and rename it to ``path`` when the block ends.

    After an error, a crash or a full disk, an earlier file of that name is unchanged.
    """
    path = Path(path)
    if path.is_fifo() or path.parent == Path("/dev"):  # A stream, such as /dev/stdout, must not be replaced.
        yield path
        return
    partial = path.with_name(f"{PARTIAL}{secrets.token_hex(8)}{path.suffix}")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
