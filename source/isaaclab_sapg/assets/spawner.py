"""Puts a built-in robot, or a user's, on the stage."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any

from isaaclab.sim import spawn_from_usd
from isaaclab.utils import replace
from pxr import Usd

from .robot_files import robot_usd
from .spawner_cfg import BuiltInRobotCfg, RobotFileCfg
from .usd import cached_usd


def spawn_robot(prim_path: str, cfg: BuiltInRobotCfg, *args: Any, **kwargs: Any) -> Usd.Prim:
    """Spawn ``cfg.usd_path`` if it is set, and otherwise the built-in description."""
    if not cfg.usd_path:
        cfg = replace(cfg, usd_path=str(cached_usd(resolve_name(f"{__package__}.{cfg.description}"))))
    return spawn_from_usd(prim_path, cfg, *args, **kwargs)


def spawn_robot_file(prim_path: str, cfg: RobotFileCfg, *args: Any, **kwargs: Any) -> Usd.Prim:
    return spawn_from_usd(
        prim_path, replace(cfg, usd_path=str(robot_usd(cfg.usd_path, cfg.fixed_base))), *args, **kwargs
    )
