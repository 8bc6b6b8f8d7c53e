"""Corrections to the tasks' physics, and how runs from before them go on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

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


def correction_notice(saved: Mapping[str, Any]) -> str | None:
    """Return what to tell the user of a run with these settings, if it is from before a correction."""
    if (revision := saved.get("env.revision", REVISION)) >= REVISION:
        return None
    return (
        f"The task's physics has been corrected since this run was trained (revision {revision}, now {REVISION}), so"
        " its policy may score differently. See Revisions in docs/tasks.md."
    )


def without_corrections(saved: Mapping[str, Any], changed_overrides: Iterable[str]) -> dict[str, Any]:
    """Return a run's settings, less those that later revisions corrected and that the user has not changed since."""
    later = [keys for number, keys in _CHANGED_DEFAULTS.items() if number > saved.get("env.revision", REVISION)]
    patterns = [pattern for keys in later for pattern in ("env.revision", *keys)]
    changed = [override.partition("=")[0] + "." for override in changed_overrides]

    def is_excused(key: str) -> bool:
        is_changed = any(f"{key}.".startswith(other) or other.startswith(f"{key}.") for other in changed)
        return not is_changed and any(fnmatchcase(key, pattern) for pattern in patterns)

    return {key: value for key, value in saved.items() if not is_excused(key)}
