"""Scores a policy on whole episodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from rsl_rl.env import VecEnv

from isaaclab_sapg.algorithms.learner import task_rewards
from isaaclab_sapg.core.env_hooks import endings, reward_terms
from isaaclab_sapg.core.validation import NonFiniteError


@torch.no_grad()
def score_episodes(
    env: VecEnv,
    policy: Any,
    episodes: int,
    stochastic: bool,
    after_step: Callable[[], bool] | None = None,
    details: bool = False,
) -> dict[str, torch.Tensor]:
    """Return the return, length and task metrics of each environment's first ``episodes``, as ``[N, episodes]``.

    Taking the first episodes to finish anywhere would favour the short ones.

    Args:
        env: Freshly reset.
        policy: With the inference interface of rsl_rl's models.
        episodes: How many per environment.
        stochastic: Whether actions are sampled, or are the mean.
        after_step: Called after every step. The environments run on while it returns True.
        details: Whether to add ``Episode_Reward/<term>`` and ``Episode_Termination/<reason>``.
    """
    obs = env.get_observations()
    policy.reset()
    returns, lengths = torch.zeros(2, env.num_envs, dtype=torch.float64, device=env.device)
    counts = torch.zeros_like(lengths, dtype=torch.long)
    results: dict[str, torch.Tensor] = {}
    sums: dict[str, torch.Tensor] = {}
    wants_more = False
    while wants_more or counts.min() < episodes:
        obs, rewards, dones, extras = env.step(policy(obs, stochastic_output=stochastic))
        dones = dones.view(-1).bool()
        policy.reset(dones)
        returns, lengths = returns + task_rewards(rewards.view(-1), extras), lengths + 1
        ended = (dones & (counts < episodes)).nonzero().squeeze(1)
        if not returns.isfinite().all():
            culprit = (~returns.isfinite()).nonzero()[0].item()
            raise NonFiniteError(
                f"Environment {culprit} returned NaN or infinity in the reward. Make it reset instead."
            )
        if details:
            parts = {f"Episode_Reward/{name}": x for name, x in reward_terms(env, shaped=False).items()}
            parts |= {f"Episode_Termination/{name}": x for name, x in endings(env, dones, extras).items()}
            sums = {name: sums.get(name, 0) + values.double() for name, values in parts.items()}
        for name, values in {"return": returns, "length": lengths, **extras.get("episode_metrics", {}), **sums}.items():
            table = results.setdefault(name, returns.new_full((env.num_envs, episodes), torch.nan))
            table[ended, counts[ended]] = values.view(-1)[ended].to(table)
        returns, lengths, counts = returns.masked_fill(dones, 0), lengths.masked_fill(dones, 0), counts + dones
        sums = {name: values.masked_fill(dones, 0) for name, values in sums.items()}
        wants_more = after_step is not None and after_step()
    return {name: table.cpu() for name, table in results.items()}
