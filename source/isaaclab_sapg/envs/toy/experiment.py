"""The toy tasks by name. Their budgets and settings were chosen with PPO alone, and serve every algorithm."""

from __future__ import annotations

import argparse
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from isaaclab_sapg.config.experiment import Experiment
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.envs.plain import PlainAgentCfg, PlainEnvCfg, PlainExperiment, SceneCfg

from . import arms, classic
from .base import SmallTask


class ToyTask(NamedTuple):
    cls: type[SmallTask]
    iterations: int
    """About what PPO needs to level off, on the seeds where it learns."""
    entropy_coef: float
    desired_kl: float


TOY_TASKS = {
    "Toy-Pendulum": ToyTask(classic.Pendulum, 60, 0.05, 0.01),
    "Toy-Reacher": ToyTask(arms.Reacher, 60, 0.01, 0.03),
    "Toy-MountainCar": ToyTask(classic.MountainCar, 60, 0.05, 0.01),
    "Toy-SwingUp": ToyTask(classic.SwingUp, 100, 0.05, 0.01),
    "Toy-Trap": ToyTask(classic.Trap, 100, 0.3, 0.03),
    "Toy-Regrasp": ToyTask(arms.Regrasp, 150, 0.3, 0.03),
    "Toy-Throw": ToyTask(arms.Throw, 150, 0.0, 0.03),
}


def load_toy(task: str, algo: str | None, agent: str | None, overrides: list[str], device: str | None) -> Experiment:
    return ToyExperiment.load(task, PlainEnvCfg(SceneCfg(num_envs=2048)), algo, agent, overrides, device)


class ToyExperiment(PlainExperiment):
    def sizes(self) -> tuple[int, int]:
        env = TOY_TASKS[self.task].cls(1, seed=0)
        return env.get_observations()["policy"].shape[1], env.num_actions

    def prepare(self, args: argparse.Namespace) -> None:
        super().prepare(args)
        if args.video:
            self._video_defaults()
        if (clip := self.train_cfg["clip_actions"]) is not None:
            raise InputError(f"agent.clip_actions={clip} has no effect: a toy task bounds its actions by 1.")

    def camera(self, env: Any) -> NoReturn:
        self._video_defaults()

    def _video_defaults(self) -> NoReturn:
        raise InputError(f"{self.task} has no picture. Leave --video out.")

    def _agent_cfg(self) -> PlainAgentCfg:
        task = TOY_TASKS[self.task]
        algorithm = {"num_learning_epochs": 2, "num_mini_batches": 8, "micro_batch_size": 2**14}
        return PlainAgentCfg.with_mlps(
            [32, 32],
            ["policy"],
            algorithm | {"entropy_coef": task.entropy_coef, "desired_kl": task.desired_kl},
            num_steps_per_env=16,
            max_iterations=task.iterations,
            init_at_random_ep_len=True,
        )

    def _make_env(self, renders: bool, video: Any) -> SmallTask:
        env = TOY_TASKS[self.task].cls(self.env_cfg.scene.num_envs, self.env_cfg.seed, self.env_cfg.sim.device)
        env.spec = SimpleNamespace(id=self.task)
        return env
