"""The sizes of every task: ``presets=paper``, ``presets=cpu``, and ``presets=cpu_unaided`` with the paper's rules."""

from __future__ import annotations

from typing import Any

from isaaclab_tasks.utils import preset

from isaaclab_sapg.core.devices import HAS_GPU


def sized(paper: Any, cpu: Any, unaided: Any = ...) -> Any:
    """Return a config value that is the paper's on a machine with a GPU and the ``cpu`` preset's without one."""
    return preset(
        default=paper if HAS_GPU else cpu, paper=paper, cpu=cpu, cpu_unaided=cpu if unaided is ... else unaided
    )


def aid(value: Any, off: Any = None) -> Any:
    """Return a config value that helps the learner with ``presets=cpu``, and is ``off`` otherwise."""
    return sized(off, value, unaided=off)
