"""Times the learner beside stock rsl_rl PPO, on an environment that costs nothing."""

from __future__ import annotations

import contextlib
import io
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from isaaclab_sapg.algorithms.convert import to_ensemble
from isaaclab_sapg.algorithms.registry import BASELINE
from isaaclab_sapg.core.trees import merged


@dataclass(frozen=True)
class Shape:
    """The sizes of one of the papers' tasks."""

    num_obs: int
    num_actions: int
    model: dict[str, Any]
    horizon: int
    epochs: int
    minibatches: int
    cpu_envs: int


SHAPES = {
    "hand": Shape(211, 20, {"class_name": "MLPModel", "hidden_dims": [512, 512, 256, 128]}, 8, 5, 2, 1536),
    "kuka": Shape(
        117, 23, {"class_name": "RNNModel", "rnn_hidden_dim": 768, "hidden_dims": [768, 512, 256]}, 16, 2, 4, 384
    ),
}

_SHARED = {"shared_trunk": True}
LEARNERS: dict[str, tuple[str | None, dict[str, Any]]] = {
    BASELINE: (None, {}),
    "ppo": ("ppo", _SHARED),
    "pbt": ("pbt", _SHARED),
    "sapg_separate": ("sapg", {}),
    "sapg": ("sapg", _SHARED),
    "sapg_128": ("sapg", _SHARED | {"num_policies": 128}),
    "epo": ("epo", _SHARED),
    "cpo": ("cpo", _SHARED),
    "cpo_fifth": ("cpo", _SHARED | {"coupling": {"fraction": 0.2}}),
}
"""The algorithm and its settings, by the name of the table's row."""

_MEAN_EPISODE_LENGTH = 300


class FreeEnv(VecEnv):
    """Replays noise. Episodes end at random."""

    def __init__(self, shape: Shape, num_envs: int, device: str) -> None:
        self.num_envs, self.num_actions, self.device = num_envs, shape.num_actions, device
        self.cfg: dict[str, Any] = {}
        self.max_episode_length = _MEAN_EPISODE_LENGTH
        self.episode_length_buf = torch.zeros(num_envs, dtype=torch.long, device=device)
        self._noise = torch.randn(num_envs + shape.horizon, shape.num_obs, device=device)
        self._start = 0

    def get_observations(self) -> TensorDict:
        return TensorDict({"policy": self._noise[self._start :][: self.num_envs]}, [self.num_envs])

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict[str, Any]]:
        self._start = (self._start + 1) % (len(self._noise) - self.num_envs)
        chance = torch.rand(self.num_envs, device=self.device) * _MEAN_EPISODE_LENGTH
        return self.get_observations(), actions[:, 0].clamp(-1, 1), (chance < 1).long(), {"time_outs": chance < 0.5}


def train_cfg(shape: Shape, learner: str, changes: dict[str, Any]) -> dict[str, Any]:
    """Return a row's config. ``changes`` apply to ours only, so that the baseline stays stock."""
    model = {**shape.model, "activation": "elu", "obs_normalization": True}
    cfg = {
        "num_steps_per_env": shape.horizon,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "actor": {**model, "distribution_cfg": {"class_name": "GaussianDistribution", "std_type": "log"}},
        "critic": dict(model),
        "algorithm": {"class_name": "PPO", "num_learning_epochs": shape.epochs, "num_mini_batches": shape.minibatches},
    }
    algo, settings = LEARNERS[learner]
    if algo is None:
        return cfg
    cfg = merged(cfg, {key: value for key, value in changes.items() if key != "algorithm"})
    return to_ensemble(cfg, algo, **merged(settings, changes.get("algorithm", {})))


class Times(NamedTuple):
    """One iteration [s]."""

    rollout: float
    update: float
    """Everything from the returns on, as rsl_rl counts it."""
    diagnostics: float
    """The part of ``update`` that only measures."""


class TimedLearner:
    """One learner, stepped as rsl_rl's runner does."""

    def __init__(self, shape: Shape, cfg: dict[str, Any], num_envs: int, device: str) -> None:
        torch.manual_seed(0)
        self._env, self._horizon, self._device = FreeEnv(shape, num_envs, device), cfg["num_steps_per_env"], device
        with contextlib.redirect_stdout(io.StringIO()):
            self._alg = OnPolicyRunner(self._env, cfg, None, device).alg
        self._alg.train_mode()
        self._diagnostics = 0.0
        if hasattr(self._alg, "measure"):
            self._alg.measure = self._clocked(self._alg.measure)

    def iterate(self) -> Times:
        alg, obs, start = self._alg, self._env.get_observations(), self._now()
        with torch.inference_mode():
            for _ in range(self._horizon):
                obs, rewards, dones, extras = self._env.step(alg.act(obs))
                alg.process_env_step(obs, rewards, dones, extras)
            middle = self._now()
            alg.compute_returns(obs)
        alg.update()
        return Times(middle - start, self._now() - middle, self._diagnostics)

    def _clocked(self, function: Callable[..., None]) -> Callable[..., None]:
        def clocked(*arguments: Any) -> None:
            start = self._now()
            function(*arguments)
            self._diagnostics = self._now() - start

        return clocked

    def _now(self) -> float:
        if self._device != "cpu":
            torch.accelerator.synchronize(self._device)
        return time.perf_counter()
