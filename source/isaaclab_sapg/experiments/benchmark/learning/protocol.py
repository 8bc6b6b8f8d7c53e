"""The tasks, their budgets and the tuning grid. They were chosen with PPO alone, and are the same for every method."""

from __future__ import annotations

from typing import Any, NamedTuple

from .tasks import arms, classic
from .tasks.base import SmallTask


class Problem(NamedTuple):
    task: type[SmallTask]
    iterations: int
    """About what PPO needs to level off, on the seeds where it learns."""
    solved: float
    """About the score of a good policy. It only weighs the tasks in the mean over all."""


PROBLEMS = {
    "pendulum": Problem(classic.Pendulum, 60, 11.0),
    "reacher": Problem(arms.Reacher, 60, 4.5),
    "mountain_car": Problem(classic.MountainCar, 60, 9.5),
    "swing_up": Problem(classic.SwingUp, 100, 7.0),
    "trap": Problem(classic.Trap, 100, 8.0),
    "regrasp": Problem(arms.Regrasp, 150, 30.0),
    "throw": Problem(arms.Throw, 150, 30.0),
}

NUM_ENVS = 2048
SCORED_EPISODES = 512


class Tuning(NamedTuple):
    """The two settings that PPO is most sensitive to here. The defaults are rsl_rl's."""

    entropy_coef: float = 0.01
    desired_kl: float = 0.01


GRID = [Tuning(entropy, kl) for entropy in (0.01, 0.0, 0.05, 0.3) for kl in (0.01, 0.03)]
TUNING_SEEDS = range(2)
REPORTED_SEEDS = range(100, 110)


def ppo_cfg(tuning: Tuning) -> dict[str, Any]:
    """Return a config for stock rsl_rl. What it leaves out has rsl_rl's default."""
    model = {"class_name": "MLPModel", "hidden_dims": [32, 32], "activation": "elu", "obs_normalization": True}
    return {
        "num_steps_per_env": 16,
        "save_interval": 1000,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "actor": model | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": model,
        "algorithm": {"class_name": "PPO", "num_learning_epochs": 2, "num_mini_batches": 8, **tuning._asdict()},
    }
