"""An experiment on a registered environment of Gymnasium."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from isaaclab_sapg.config.experiment import Experiment
from isaaclab_sapg.config.overrides import as_tree
from isaaclab_sapg.core.trees import merged
from isaaclab_sapg.core.validation import InputError, check_range
from isaaclab_sapg.envs.plain import PlainAgentCfg, PlainEnvCfg, PlainExperiment, SceneCfg

from .vec_env import GymnasiumVecEnv, continuous_actions, groups_of

_STEPS, _BUDGET = 64, 10**6


@dataclass
class GymnasiumEnvCfg(PlainEnvCfg):
    max_episode_steps: int | None = None
    """By default the registered time limit."""
    kwargs: dict[str, Any] = field(default_factory=dict)
    """For the environment's constructor."""


def load_gymnasium(
    task: str, algo: str | None, agent: str | None, overrides: list[str], device: str | None
) -> Experiment:
    env_cfg = GymnasiumEnvCfg(max_episode_steps=gym.spec(task).max_episode_steps)
    return GymnasiumExperiment.load(task, env_cfg, algo, agent, overrides, device)


class GymnasiumExperiment(PlainExperiment):
    def check_env(self) -> None:
        super().check_env()
        if self.env_cfg.max_episode_steps is None:
            raise InputError(f"{self.task} has no time limit. Give it one, such as env.max_episode_steps=1000.")
        check_range("env.max_episode_steps", self.env_cfg.max_episode_steps, least=1)
        with closing(self._make_one()) as env:
            self._groups = groups_of(env.observation_space)
            self._num_actions = math.prod(continuous_actions(env.action_space).shape)
            self._renders = "rgb_array" in env.metadata.get("render_modes", ())

    def prepare(self, args: argparse.Namespace) -> None:
        super().prepare(args)
        if not args.video:
            return
        if not self._renders:
            raise InputError(f"{self.task} has no render mode 'rgb_array'. Leave --video out.")
        with closing(self._make_one(render_mode="rgb_array")) as env:
            env.reset()
            try:
                env.render()
            except Exception as error:  # Each renderer has its own ways to say that a library or a display is missing.
                raise InputError(f"{self.task} cannot be filmed here: {error}") from error

    def sizes(self) -> tuple[int, int] | None:
        return (gym.spaces.flatdim(self._groups["policy"]), self._num_actions) if "policy" in self._groups else None

    def camera(self, env: Any) -> Callable[[], Any]:
        return env.env.envs[self.filmed_env].render

    def _video_defaults(self) -> Any:
        from isaaclab_sapg.video.clips import ClipCfg

        return ClipCfg()

    def _override(self, key: str, text: str) -> None:
        if key.startswith("env.kwargs."):
            self.env_cfg.kwargs = merged(self.env_cfg.kwargs, as_tree({key.removeprefix("env.kwargs."): text}))
        else:
            super()._override(key, text)

    def _agent_cfg(self) -> PlainAgentCfg:
        algorithm = {"num_mini_batches": 8, "entropy_coef": 0.0, "value_normalization": True}
        iterations = math.ceil(_BUDGET / _STEPS / SceneCfg.num_envs)
        return PlainAgentCfg.with_mlps(
            [64, 64], list(self._groups), algorithm, num_steps_per_env=_STEPS, max_iterations=iterations
        )

    def _make_env(self, renders: bool, video: Any) -> GymnasiumVecEnv:
        # Gymnasium wants one render mode in all. A renderer opens only when its environment is first drawn.
        make = partial(self._make_one, **{"render_mode": "rgb_array"} if renders else {})
        members = SyncVectorEnv([make] * self.env_cfg.scene.num_envs, autoreset_mode=AutoresetMode.DISABLED)
        env = GymnasiumVecEnv(members, self.env_cfg.sim.device, self.train_cfg["clip_actions"])
        if video is not None:
            from isaaclab_sapg.video.clips import ClipRecorder

            env.video_recorders.append(ClipRecorder(video, self.camera(env), env.step_dt))
        return env

    def _make_one(self, **more: Any) -> gym.Env[Any, Any]:
        try:
            return gym.make(self.task, self.env_cfg.max_episode_steps, **self.env_cfg.kwargs | more)
        except (TypeError, ImportError, gym.error.Error) as error:
            raise InputError(f"{self.task} cannot be made: {error}") from error
