"""Spawner configs for the built-in robots and the user's."""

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


@configclass
class RobotFileCfg(UsdFileCfg):
    """Spawns a user's robot. Its file is converted when the scene is built."""

    func: str = "isaaclab_sapg.assets.spawner:spawn_robot_file"

    usd_path: str = MISSING  # type: ignore[assignment]
    """A URDF, MJCF or USD file."""

    fixed_base: bool = True
