"""What the Gymnasium and toy providers share: configs and an environment's interface, without Isaac Lab."""

from __future__ import annotations

import argparse
import random
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

import numpy as np
import torch
from rsl_rl.env import VecEnv

from isaaclab_sapg.algorithms.registry import DEFAULT_ALGORITHM, ENSEMBLE_CLASS, get_algorithm
from isaaclab_sapg.config.agent import make_train_cfg
from isaaclab_sapg.config.experiment import DEFAULT_AGENT, SELECTORS, Experiment, selected_names, unknown_setting
from isaaclab_sapg.config.overrides import apply_override
from isaaclab_sapg.core.devices import check_device, resolve_device
from isaaclab_sapg.core.validation import InputError, check_choice, check_range


@dataclass
class SceneCfg:
    num_envs: int = 32


@dataclass
class SimCfg:
    device: str = "cpu"


@dataclass
class PlainEnvCfg:
    """The keys of Isaac Lab's that the commands read."""

    scene: SceneCfg = field(default_factory=SceneCfg)
    sim: SimCfg = field(default_factory=SimCfg)
    seed: int | None = None
    log_dir: str | None = None


@dataclass
class PlainAgentCfg:
    """The keys of Isaac Lab's ``RslRlOnPolicyRunnerCfg``."""

    num_steps_per_env: int
    max_iterations: int
    obs_groups: dict[str, list[str]]
    actor: dict[str, Any]
    critic: dict[str, Any]
    algorithm: dict[str, Any]
    algo: str = DEFAULT_ALGORITHM
    seed: int = 42
    device: str = "cpu"
    save_interval: int = 100
    init_at_random_ep_len: bool = False
    clip_actions: float | None = None
    experiment_name: str = ""
    run_name: str = ""
    logger: Literal["tensorboard", "wandb", "neptune"] = "tensorboard"
    wandb_project: str = "isaaclab"
    neptune_project: str = "isaaclab"

    @classmethod
    def with_mlps(cls, hidden_dims: list[int], groups: list[str], algorithm: dict[str, Any], **keys: Any) -> Self:
        """Return the config of an actor and a critic that have the same layers, and read the same groups."""
        critic = {"class_name": "MLPModel", "hidden_dims": hidden_dims, "activation": "elu", "obs_normalization": True}
        return cls(
            obs_groups={"actor": list(groups), "critic": list(groups)},
            actor=critic | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
            critic=critic,
            algorithm={"class_name": ENSEMBLE_CLASS, **algorithm},
            **keys,
        )


class PlainVecEnv(VecEnv):
    """rsl_rl's interface, with what resuming and ``evaluate`` need besides. A reset draws its seed from torch."""

    common_step_counter = 0
    step_dt = 0.05
    """[s]"""

    @property
    def unwrapped(self) -> Self:
        return self

    def seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)

    def reset(self) -> None:
        """Start new episodes in all environments."""
        self.episode_length_buf = torch.zeros(self.num_envs, dtype=torch.long, device=self.device)
        self._restart(int(torch.randint(2**31, ())))

    @abstractmethod
    def _restart(self, seed: int) -> None:
        """Draw the first state of each environment."""

    def close(self) -> None:
        """Release what the environments hold."""


class PlainExperiment(Experiment):
    @classmethod
    def load(
        cls, task: str, env_cfg: Any, algo: str | None, agent: str | None, overrides: list[str], device: str | None
    ) -> Self:
        """Apply the overrides. The algorithms have their small settings, unless ``presets=paper`` is among them."""
        check_choice("--agent", agent or DEFAULT_AGENT, [DEFAULT_AGENT])
        get_algorithm(algo or DEFAULT_ALGORITHM, "--algo")
        experiment, settings = cls(task, DEFAULT_AGENT, overrides, env_cfg, {}), {}
        env_cfg.sim.device = resolve_device(device)
        for key, _, text in (override.partition("=") for override in overrides):
            if key == "presets":
                check_choice(key, text, ("cpu", "paper"))
            elif key in SELECTORS:
                raise InputError(f"{key}={text} is for Isaac Lab's tasks, and {task} is none. Leave it out.")
            elif key.startswith("env."):
                experiment._override(key, text)
            elif key.startswith("agent."):
                settings[key] = text
            else:
                raise unknown_setting(key)
        experiment.check_env()
        agent_cfg = experiment._agent_cfg()
        agent_cfg.device = env_cfg.sim.device
        agent_cfg.experiment_name = f"{re.sub('[^a-z0-9]+', '_', task.lower())}_{agent_cfg.algo}"
        groups, is_small = list(agent_cfg.obs_groups["actor"]), "paper" not in selected_names(overrides)
        experiment.train_cfg = make_train_cfg(agent_cfg, algo, settings, is_small, groups, asdict)
        check_device(experiment.train_cfg["device"])
        return experiment

    def env_dict(self) -> dict[str, Any]:
        return asdict(self.env_cfg)

    def check_env(self) -> None:
        check_device(self.env_cfg.sim.device)
        check_range("env.scene.num_envs", self.env_cfg.scene.num_envs, least=1)

    def prepare(self, args: argparse.Namespace) -> None:
        if args.visualizer not in (None, "none"):
            raise InputError(f"--viz is for Isaac Lab's tasks, and {self.task} is none. Leave it out.")

    @contextmanager
    def simulate(self, args: argparse.Namespace, video: Any = None) -> Iterator[PlainVecEnv]:
        torch.use_deterministic_algorithms(args.deterministic)
        with closing(self._make_env(getattr(args, "video", False), video)) as env:
            env.cfg = self.env_dict()
            env.seed(self.env_cfg.seed)
            env.reset()
            yield env

    def _override(self, key: str, text: str) -> None:
        apply_override(self.env_cfg, key, text)

    @abstractmethod
    def _agent_cfg(self) -> PlainAgentCfg:
        """Return the task's settings for SAPG. Those of the other algorithms are converted from them."""

    @abstractmethod
    def _make_env(self, renders: bool, video: Any) -> PlainVecEnv:
        """Build the environments."""
