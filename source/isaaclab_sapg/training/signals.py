"""Holds back the signals that ask a run to stop, until it has finished its iteration and saved."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

STOPPED = os.EX_TEMPFAIL
"""75: the exit status of a run that saved and wants to be started again."""

SCHEDULER_SIGNALS = (signal.SIGTERM, signal.SIGUSR1)

_received: list[int] = []


@contextmanager
def deferred(*numbers: int) -> Iterator[None]:
    """Only note these signals. Python allows that in the main thread alone, so in another this does nothing."""
    if threading.current_thread() is not threading.main_thread():
        numbers = ()
    previous = {number: signal.signal(number, _note) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
        if _note not in previous.values():
            _received.clear()


def pending() -> int:
    """Return the first signal that was noted, or 0."""
    return _received[0] if _received else 0


def exception_for(number: int) -> BaseException:
    """Return what ends the program after this signal."""
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(STOPPED)


def _note(number: int, frame: Any) -> None:
    if number == signal.SIGINT:
        if number in _received:
            raise KeyboardInterrupt
        with suppress(OSError):  # print() must not be entered from a handler.
            os.write(2, b"\n[INFO] Saving after this iteration. Press Ctrl-C again to stop without saving.\n")
    _received.append(number)
