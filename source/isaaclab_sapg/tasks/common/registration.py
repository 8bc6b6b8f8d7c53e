"""Registers a task under Isaac Lab's conventions."""

from __future__ import annotations

import gymnasium as gym

from isaaclab_sapg.ensemble.config.recipes import ALGO_CHOICES, DEFAULT_ALGORITHM


def register_task(name: str, package: str, env_class: str) -> None:
    """Register ``Isaac-SAPG-<name>``.

    ``package`` holds ``env.<env_class>``, ``env_cfg.<name>EnvCfg`` and, for each algorithm, a config such as
    ``agents.<name>_sapg``, all without the hyphens of ``name``.
    """
    stem = name.replace("-", "")
    agents = {f"rsl_rl_{algo}_cfg_entry_point": f"{package}.agents:{stem}_{algo}" for algo in ALGO_CHOICES}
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
