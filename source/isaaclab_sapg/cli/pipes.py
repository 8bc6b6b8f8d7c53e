"""Ends a command quietly when the reader of its output has gone, as in ``sapg sweep FILE --dry_run | head``."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

CLOSED = 128 + signal.SIGPIPE
"""141: the exit status that a shell gives any program whose pipe has closed."""


@contextmanager
def stopping_at_a_closed_pipe() -> Iterator[None]:
    """Guard both streams. Only a closed ``stdout`` stops the command."""
    stdout: Any = sys.stdout and _Stream(sys.stdout, _stop)
    stderr: Any = sys.stderr and _Stream(sys.stderr, lambda: None)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            yield
        finally:
            print(end="", flush=True)  # Python's own flush at exit would print the error.


def _stop() -> None:
    if callable(signal.getsignal(signal.SIGUSR1)):  # Training is under way. At this signal, it saves before it stops.
        signal.raise_signal(signal.SIGUSR1)
    else:
        raise SystemExit(CLOSED)


class _Stream:
    """Catches the error where it arises. Further up, it would be taken for a failure to write the run's files."""

    def __init__(self, stream: TextIO, on_close: Callable[[], None]) -> None:
        self._stream, self._on_close = stream, on_close

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._guard():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guard():
            self._stream.flush()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            self._on_close()
