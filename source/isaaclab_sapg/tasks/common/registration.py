"""Registers a task under Isaac Lab's conventions."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

import gymnasium as gym

from isaaclab_sapg.ensemble.config.recipes import ALGO_CHOICES, DEFAULT_ALGORITHM


def register_task(name: str, package: str, env_class: str) -> None:
    """Register ``Isaac-SAPG-<name>``.

    ``package`` holds ``env.<env_class>``, ``env_cfg.<name>EnvCfg`` and ``agents.AGENTS[<name>]``, all without the
    hyphens of ``name``.
    """
    stem = name.replace("-", "")
    agents = {f"rsl_rl_{algo}_cfg_entry_point": _loader(package, stem, algo) for algo in ALGO_CHOICES}
    gym.register(
        id=f"Isaac-SAPG-{name}",
        entry_point=f"{package}.env:{env_class}",
        disable_env_checker=True,
        kwargs={
            "env_cfg_entry_point": f"{package}.env_cfg:{stem}EnvCfg",
            "rsl_rl_cfg_entry_point": agents[f"rsl_rl_{DEFAULT_ALGORITHM}_cfg_entry_point"],
            "default_agent": "rsl_rl",
            **agents,
        },
    )


def _loader(package: str, stem: str, algo: str) -> Callable[[], Any]:
    """Return an entry point. Isaac Lab looks up its source file, so it cannot be a ``partial``."""

    def agent_entry_point() -> Any:
        from .agent_cfg import agent_cfg  # Every isaaclab command registers the tasks, and most need none of this.

        return agent_cfg(stem, algo, import_module(f"{package}.agents").AGENTS[stem])

    return agent_entry_point
