"""What the commands know of a run: its checked configs, and how to start its environment."""

from __future__ import annotations

import argparse
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from isaaclab_sapg.algorithms.convert import learner_class
from isaaclab_sapg.algorithms.learner import Learner
from isaaclab_sapg.core.validation import InputError, suggest
from isaaclab_sapg.runs.stored import as_stored

from .overrides import keys_of

DEFAULT_AGENT = "rsl_rl_cfg_entry_point"
SELECTORS = ("presets", "physics", "renderer")
SIZES = {"cpu", "cpu_unaided", "paper"}
NATIVE_PRESET = "mujoco_cpu"


@dataclass
class Experiment(ABC):
    """Everything that defines a run. Each provider of environments has a subclass."""

    task: str
    agent: str
    """The registry key of the agent config that ``train_cfg`` is made from."""
    overrides: list[str]
    """As given, plus the size preset if one was chosen for the user."""
    env_cfg: Any
    """It has at least Isaac Lab's ``scene.num_envs``, ``sim.device``, ``seed`` and ``log_dir``."""
    train_cfg: dict[str, Any]
    notice: str | None = None
    """A line for the user about a choice made for them."""
    filmed_env: int = 0

    @property
    def algo(self) -> str:
        return self.train_cfg["algo"]

    @property
    def learner(self) -> type[Learner]:
        return learner_class(self.train_cfg)

    @property
    def overridden(self) -> set[str]:
        return keys_of(self.overrides)

    def configs(self) -> dict[str, Any]:
        """Return the ``agent`` and ``env`` configs as a run folder would hold them."""
        return as_stored({"agent": self.train_cfg, "env": self.env_dict()})

    def fits(self, checkpoint: dict[str, Any]) -> bool:
        """Whether the checkpoint has the task's sizes, as far as they are known before the task runs."""
        sizes = checkpoint["num_observations"], checkpoint["num_actions"]
        groups = checkpoint["config"].get("obs_groups", {}).get("actor", ["policy"])
        return list(groups) != ["policy"] or None in sizes or self.sizes() in (None, sizes)

    def check_fits(self, checkpoint: dict[str, Any]) -> None:
        if not self.fits(checkpoint) and (sizes := self.sizes()):
            raise InputError(
                f"The checkpoint is for {checkpoint['num_observations']} observations and {checkpoint['num_actions']}"
                f" actions, and {self.task} has {sizes[0]} and {sizes[1]}. Pass the --task and presets that it was"
                " trained on."
            )

    def video_cfg(self, **changes: Any) -> Any:
        """Return the settings for clips, with those of the ``changes`` that are set."""
        cfg = replace(self._video_defaults(), **{key: value for key, value in changes.items() if value is not None})
        cfg.frame_stride = min(cfg.frame_stride, cfg.video_length)
        if 0 < cfg.video_interval < cfg.video_length:
            raise InputError(f"--video_interval must be at least the clip's length, {cfg.video_length}.")
        return cfg

    @abstractmethod
    def env_dict(self) -> dict[str, Any]:
        """Return the environment's config as nested dicts."""

    @abstractmethod
    def check_env(self) -> None:
        """Raise :class:`InputError` if the environment's config is out of range."""

    @abstractmethod
    def prepare(self, args: argparse.Namespace) -> None:
        """Finish the configs for this command, and check what is left to check before the environment starts."""

    @abstractmethod
    def sizes(self) -> tuple[int, int] | None:
        """Return the sizes of the group ``policy`` and of an action, if they are certain."""

    @abstractmethod
    def simulate(self, args: argparse.Namespace, video: Any = None) -> AbstractContextManager[Any]:
        """Yield the running environment, filmed with the settings from :meth:`video_cfg` if they are given."""

    @abstractmethod
    def camera(self, env: Any) -> Callable[[], Any]:
        """Return a function that draws the filmed environment as RGB bytes ``[H, W, 3]``."""

    @abstractmethod
    def _video_defaults(self) -> Any:
        """Return a dataclass with the keys of Isaac Lab's ``VideoRecorderCfg``."""

    def simulation_bytes(self) -> int:
        """Return a low estimate of the environments' memory."""
        return 0

    def clip_bytes(self, video: Any) -> int:
        """Return the host's memory that one clip takes."""
        return 0


def selected_names(overrides: list[str]) -> set[str]:
    """Return the names of the presets that the overrides select."""
    pairs = (override.partition("=")[::2] for override in overrides)
    return {name.strip() for key, text in pairs if key in (*SELECTORS, "env.sim.physics") for name in text.split(",")}


def unknown_setting(key: str) -> InputError:
    starts = [*SELECTORS, f"env.{key.partition('.')[2] or key}", f"agent.{key.partition('.')[2] or key}"]
    return InputError(f"There is no setting {key}. {suggest(key, starts)}")
