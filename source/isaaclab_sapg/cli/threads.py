"""Keeps PyTorch's CPU threads from stalling each other on a machine that has other work."""

from __future__ import annotations

import os
import sys

_SAMPLE_SECONDS = 0.1


def share_busy_cores() -> None:
    """Make OpenMP's idle threads sleep instead of spin, if other programs use half a core or more.

    A spinning thread holds the core that its partner waits for. With one of two cores taken, training was 15 times
    slower than with sleeping threads, which cost a third on a quiet machine. Results do not depend on the choice.
    OpenMP reads it once, when torch is imported.
    """
    if "torch" in sys.modules or "OMP_WAIT_POLICY" in os.environ:
        return
    import psutil  # Isaac Lab brings it.

    own = os.sched_getaffinity(0)
    loads = psutil.cpu_percent(_SAMPLE_SECONDS, percpu=True)
    if sum(load for core, load in enumerate(loads) if core in own) >= 50:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
