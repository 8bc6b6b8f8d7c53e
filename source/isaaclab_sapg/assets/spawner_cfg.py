"""Spawner config for the built-in robots."""

from __future__ import annotations

from dataclasses import MISSING
from pathlib import Path

from isaaclab.sim import UsdFileCfg
from isaaclab.utils import configclass


@configclass
class BuiltInRobotCfg(UsdFileCfg):
    """Spawns a built-in robot, or the user's own model of it."""

    func: str = "isaaclab_sapg.assets.spawner:spawn_robot"

    description: str = MISSING  # type: ignore[assignment]
    """The built-in description, as ``module.NAME`` inside :mod:`isaaclab_sapg.assets`."""

    usd_path: str = ""
    """A USD model with the same joint and link names, to use in place of the built-in one."""

    def validate_config(self) -> None:
        if self.usd_path and "://" not in self.usd_path and not Path(self.usd_path).is_file():
            raise ValueError(f"The robot's usd_path, {self.usd_path}, does not exist. Unset it for the built-in model.")
