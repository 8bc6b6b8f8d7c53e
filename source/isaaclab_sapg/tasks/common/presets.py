"""The two sizes of every task: ``presets=paper`` and ``presets=cpu``."""

from __future__ import annotations

from typing import Any

from isaaclab_tasks.utils import preset

from isaaclab_sapg.devices import HAS_GPU


def sized(paper: Any, cpu: Any) -> Any:
    """Return a config value that is the paper's on a machine with a GPU and the ``cpu`` preset's without one."""
    return preset(default=paper if HAS_GPU else cpu, paper=paper, cpu=cpu)
