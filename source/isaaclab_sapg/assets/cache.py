"""The folder for the USD files that this package makes. Their names hold a hash, so processes can share it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from isaaclab_sapg.core.files import written_whole


def cached(kind: str, name: str, content: bytes, write: Callable[[Path], object]) -> Path:
    """Return the file for this ``content``. If it is new, ``write`` makes it, and it appears in one step."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "isaaclab_sapg" / kind
    path = folder / f"{hashlib.sha256(content).hexdigest()[:16]}-{name}"
    if not path.is_file():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with written_whole(path) as partial:
                write(partial)
        except OSError as error:
            raise OSError(f"Cannot write the cache {folder}. Set XDG_CACHE_HOME to a writable folder.") from error
    return path
