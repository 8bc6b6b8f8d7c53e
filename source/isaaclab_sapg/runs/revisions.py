"""Corrections to the tasks' physics, and how runs from before them go on."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from isaaclab_sapg.core.log import logger

_CHANGED_DEFAULTS = {
    2: (
        "env.scene.*robot.actuators.*",
        "env.scene.*robot.spawn.articulation_props",
        "env.scene.robot.spawn.collision_props",
        "env.sim.physics.num_substeps",
    ),
    3: ("env.scene.*robot.actuators.*.friction*",),
}
"""For each revision, the settings whose defaults it changed. A robot's shapes and masses are in no setting."""

REVISION = max(_CHANGED_DEFAULTS)


def say_if_corrected(env: Mapping[str, Any]) -> None:
    """Print one line if this stored config is from before a correction."""
    if (revision := env.get("revision", REVISION)) < REVISION:
        logger.info(
            f"The task's physics has been corrected since this run was trained (revision {revision}, now {REVISION}),"
            " so its policy may score differently. See Revisions in docs/tasks.md."
        )


def is_corrected(key: str, env: Mapping[str, Any]) -> bool:
    """Whether a later revision than that of the stored config has changed this setting's default."""
    later = [keys for number, keys in _CHANGED_DEFAULTS.items() if number > env.get("revision", REVISION)]
    return any(fnmatchcase(key, pattern) for keys in later for pattern in ("env.revision", *keys))
