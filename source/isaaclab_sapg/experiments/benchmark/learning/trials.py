"""One training run on a small task, and its score."""

from __future__ import annotations

import contextlib
import io
import json
from typing import Any, NamedTuple

import torch
from tensordict import TensorDict

from isaaclab_sapg.algorithms.convert import to_ensemble
from isaaclab_sapg.core.trees import merged
from isaaclab_sapg.training.runner import EnsembleRunner
from isaaclab_sapg.training.scoring import score_episodes

from .protocol import PROBLEMS, SCORED_EPISODES, Tuning, ppo_cfg

PPO = "ppo"
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    PPO: ("ppo", {}),
    "sapg": ("sapg", {}),
    "epo": ("epo", {}),
    "cpo": ("cpo", {}),
    # At the default pace no generation falls within these budgets, and the runs would be those of cpo.
    "ecpo": ("ecpo", {"evolution": {"warmup": 10, "interval": 10}}),
    # A round whenever every environment has finished an episode, which is as often as these budgets allow.
    "pbt": ("pbt", {"num_policies": 6, "pbt": {"interval": 0, "warmup": 0, "grace": 0}}),
    "sapg_scouting": ("sapg", {"scouting": {"strength": 0.7}}),
    "ppo_scouting": ("ppo", {"scouting": {"strength": 0.4}}),
}
"""The algorithm and its settings, by the name of the table's column."""

_SCORING_SEED = 2**31
_MICRO_BATCH_SIZE = 2**14


class Trial(NamedTuple):
    """All that defines a run."""

    task: str
    method: str
    changes: str
    """The user's keys of ``cfg["algorithm"]`` as JSON, or nothing."""
    entropy_coef: float
    desired_kl: float
    num_envs: int
    iterations: int
    seed: int


def train_cfg(trial: Trial) -> dict[str, Any]:
    algo, settings = METHODS[trial.method]
    settings = merged(settings | {"micro_batch_size": _MICRO_BATCH_SIZE}, json.loads(trial.changes or "{}"))
    return to_ensemble(ppo_cfg(Tuning(trial.entropy_coef, trial.desired_kl)), algo, **settings)


def run_trial(trial: Trial, device: str) -> float:
    """Train, and return how much more the leader's mean actions earn in an episode than no action does."""
    task = PROBLEMS[trial.task].task
    torch.manual_seed(trial.seed)
    with contextlib.redirect_stdout(io.StringIO()):
        runner = EnsembleRunner(task(trial.num_envs, trial.seed, device), train_cfg(trial), device=device)
        runner.learn(trial.iterations, init_at_random_ep_len=True)
    trained, idle = (
        score_episodes(task(SCORED_EPISODES, _SCORING_SEED, device), policy, 1, stochastic=False)["return"].mean()
        for policy in (runner.get_inference_policy(device), _Idle(task.num_actions))
    )
    return float(trained - idle)


class _Idle(NamedTuple):
    num_actions: int

    def __call__(self, obs: TensorDict, stochastic_output: bool) -> torch.Tensor:
        return obs["policy"].new_zeros(len(obs), self.num_actions)

    def reset(self, dones: torch.Tensor | None = None) -> None:
        """It has no memory."""
