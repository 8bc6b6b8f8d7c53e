"""Registers the tasks with Gymnasium, and offers what a task of the user's is made of.

Every ``isaaclab`` command imports this, so it loads no task code until a name is asked for.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import anymal, franka, humanoid, in_hand, kuka, parkour
from .common.registration import register_task

if TYPE_CHECKING:
    from isaaclab_sapg.video.markers import ball

    from .common.agents import CPU, PAPER, Agents
    from .common.env import TaskEnv
    from .common.env_cfg import TaskEnvCfg
    from .common.helpers import floored, place, set_joints
    from .common.presets import sized
    from .common.scene_cfg import GROUND_CFG, robot_from_file, simulation
    from .common.shaping import ShapingCfg
    from .common.start_bank_cfg import StartBankCfg
    from .common.terms import Action, Term

__all__ = ["CPU", "PAPER", "Action", "Agents", "ShapingCfg", "StartBankCfg", "TaskEnv", "TaskEnvCfg", "Term"]
__all__ += ["anymal", "floored", "franka", "humanoid", "in_hand", "kuka", "parkour", "register_task"]
__all__ += ["GROUND_CFG", "ball", "place", "robot_from_file", "set_joints", "simulation", "sized"]

_MODULES = {
    **dict.fromkeys(("GROUND_CFG", "robot_from_file", "simulation"), "scene_cfg"),
    "sized": "presets",
    "Action": "terms",
    "Agents": "agents",
    "CPU": "agents",
    "PAPER": "agents",
    "ShapingCfg": "shaping",
    "StartBankCfg": "start_bank_cfg",
    "TaskEnv": "env",
    "TaskEnvCfg": "env_cfg",
    "Term": "terms",
    **dict.fromkeys(("floored", "place", "set_joints"), "helpers"),
}


def __getattr__(name: str) -> Any:
    if name == "ball":
        return import_module("isaaclab_sapg.video.markers").ball
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".common.{_MODULES[name]}", __name__), name)
