"""Registers a task under Isaac Lab's conventions."""

from __future__ import annotations

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym

from isaaclab_sapg.algorithms.registry import DEFAULT_ALGORITHM, ON_POLICY, agent_key
from isaaclab_sapg.core.validation import InputError

PREFIX = "Isaac-SAPG-"


def register_task(task_id: str, *, env: str, env_cfg: str, agents: str) -> None:
    """Register a task, with an agent config for every ``--algo``. Nothing is imported until it is used.

    Args:
        task_id: The name for ``--task``.
        env: A subclass of :class:`TaskEnv`, as ``package.module:Name``.
        env_cfg: A subclass of :class:`TaskEnvCfg`, likewise.
        agents: An :class:`Agents`, likewise.
    """
    for key, name in {"env": env, "env_cfg": env_cfg, "agents": agents}.items():
        if not isinstance(name, str) or ":" not in name:
            raise InputError(f"register_task needs {key} as text such as 'package.module:Name', not {name!r}.")
    _register(task_id, env, env_cfg, lambda: resolve_name(agents))


def register_own(name: str, package: str, env_class: str) -> None:
    """Register ``Isaac-SAPG-<name>``.

    ``package`` holds ``env.<env_class>``, ``env_cfg.<name>EnvCfg`` and ``agents.AGENTS[<name>]``, all without the
    hyphens of ``name``.
    """
    stem = name.replace("-", "")
    env, env_cfg = f"{package}.env:{env_class}", f"{package}.env_cfg:{stem}EnvCfg"
    _register(PREFIX + name, env, env_cfg, lambda: resolve_name(f"{package}.agents:AGENTS")[stem])


def _register(task_id: str, env: str, env_cfg: str, load_agents: Callable[[], Any]) -> None:
    stem = task_id.removeprefix(PREFIX).replace("-", "")
    agents = {agent_key(algo): _loader(load_agents, stem, algo) for algo in ON_POLICY}
    gym.register(
        id=task_id,
        entry_point=env,
        disable_env_checker=True,
        kwargs={
            "env_cfg_entry_point": env_cfg,
            "rsl_rl_cfg_entry_point": agents[agent_key(DEFAULT_ALGORITHM)],
            "default_agent": "rsl_rl",
            **agents,
        },
    )


def _loader(load_agents: Callable[[], Any], stem: str, algo: str) -> Callable[[], Any]:
    """Return an entry point. Isaac Lab looks up its source file, so it cannot be a ``partial``."""

    def agent_entry_point() -> Any:
        from .agent_cfg import agent_cfg  # Every isaaclab command registers the tasks, and most need none of this.

        return agent_cfg(stem, algo, load_agents())

    return agent_entry_point
