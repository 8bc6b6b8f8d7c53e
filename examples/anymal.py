"""What the other examples share: a running ANYmal task, and a config for rsl_rl's own PPO."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import gymnasium as gym
from isaaclab.app import launch_simulation
from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper
from isaaclab_tasks.utils import load_cfg_from_registry
from isaaclab_tasks.utils.hydra import resolve_presets

import isaaclab_sapg.tasks  # noqa: F401  Registers the tasks.

TASK = "Isaac-SAPG-Anymal"


@contextmanager
def anymal(num_envs: int) -> Iterator[RslRlVecEnvWrapper]:
    cfg = resolve_presets(load_cfg_from_registry(TASK, "env_cfg_entry_point"))
    cfg.scene.num_envs = num_envs
    with launch_simulation(cfg, {"device": cfg.sim.device}), closing(gym.make(TASK, cfg=cfg)) as env:
        yield RslRlVecEnvWrapper(env, clip_actions=1.0)


def ppo_cfg() -> dict[str, Any]:
    model = {"class_name": "MLPModel", "hidden_dims": [128, 128], "obs_normalization": True}
    return {
        "num_steps_per_env": 24,
        "save_interval": 50,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "actor": model | {"distribution_cfg": {"class_name": "GaussianDistribution", "init_std": 0.5}},
        "critic": model,
        "algorithm": {"class_name": "PPO", "entropy_coef": 0.0},
    }
