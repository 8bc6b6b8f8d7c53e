"""How much an action leads towards states that the population has seldom seen."""

from __future__ import annotations

import torch
from rsl_rl.modules import MLP, EmpiricalNormalization
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.distributed import summed
from isaaclab_sapg.ensemble.storage.rollout import Rollout
from isaaclab_sapg.ensemble.update import targets
from isaaclab_sapg.ensemble.update.trainer import average_gradients
from isaaclab_sapg.validation import InputError

from .protocol import Context

BINS = 32
LIMIT = 5.0
"""Observations and rewards are standardised, and bounded by this."""
GAMMA = 0.97
_HIDDEN_DIMS, _LEARNING_RATE = [32, 32], 3e-3


def bins_of(states: torch.Tensor) -> torch.Tensor:
    """Return the histogram's bin for each entry of ``states``, which lie within ±5."""
    return ((states / LIMIT + 1) * (BINS / 2)).long().clamp(max=BINS - 1)


def surprise(bins: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """Return -Σ_d log(1 + counts[bins[n, d], d]) ``[N]``: minus the log density, were the entries independent."""
    return -counts.float().log1p().gather(0, bins).sum(1)


def standardize_by_policy(x: torch.Tensor, policy_ids: torch.Tensor, num_policies: int) -> torch.Tensor:
    """Give each policy's columns of ``x`` ``[T, N]`` zero mean and unit deviation over all ranks."""

    def mean(values: torch.Tensor) -> torch.Tensor:
        columns = torch.stack((values.mean(0), torch.ones_like(values[0])))
        sums, sizes = summed(x.new_zeros(2, num_policies).index_add(1, policy_ids, columns))
        return (sums / sizes)[policy_ids]

    centered = x - mean(x)
    return centered / (mean(centered.square()).sqrt() + 1e-6)


class Novelty(nn.Module):
    """A histogram of each entry of the critic's vector observations, and a small critic of its own for their surprise.

    With that critic apart, the policies' values stay those of the task, and novelty needs no scale.
    """

    counts: torch.Tensor

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._cfg = context.cfg
        self._groups = [name for name in context.obs_groups["critic"] if context.obs[name].dim() == 2]
        if not self._groups:
            raise InputError("algorithm.scouting reads the critic's vector observations. Add one to obs_groups.critic.")
        size = sum(context.obs[name].shape[1] for name in self._groups)
        self.normalizer = EmpiricalNormalization(size)
        self.register_buffer("counts", torch.zeros(BINS, size, dtype=torch.long))
        self.critic = MLP(size, self._cfg.num_policies, _HIDDEN_DIMS, "elu").to(context.device)
        self.adam = torch.optim.Adam(self.critic.parameters(), lr=_LEARNING_RATE, fused=True)

    @torch.no_grad()
    def advantages(self, rollout: Rollout) -> torch.Tensor:
        """Count the rollout's states, and learn from them. Return advantages ``[T, N]``, standardised by policy."""
        steps, owners = rollout.observations.unbind(0), (rollout.policy_ids, self._cfg.num_policies)
        for obs in steps[1:]:  # A step at a time, so that the observations are never held twice.
            self.normalizer.update(self._joined(obs))
        seen = torch.zeros_like(self.counts)
        for obs in steps[1:]:
            bins = bins_of(self._states(obs))
            seen.scatter_add_(0, bins, bins.new_ones(()).expand_as(bins))
        self.counts += summed(seen)

        rewards = torch.stack([surprise(bins_of(self._states(obs)), self.counts) for obs in steps[1:]])
        # After an episode's end, the next state is not the action's doing. The factor keeps values near unit size.
        rewards = standardize_by_policy(rewards, *owners).clamp(-LIMIT, LIMIT) * ~rollout.dones * 3 * (1 - GAMMA)
        values = torch.stack([self._values(obs, rollout.policy_ids) for obs in steps])
        rewards = targets.bootstrap_time_outs(rewards, rollout.time_outs, values, GAMMA)
        advantages = targets.gae(rewards, rollout.dones, values, GAMMA, self._cfg.lam)
        for obs, returns in zip(steps[:-1], advantages + values[:-1], strict=True):
            self._fit(obs, rollout.policy_ids, returns)
        return standardize_by_policy(advantages, *owners)

    @torch.enable_grad()
    def _fit(self, obs: TensorDict, policy_ids: torch.Tensor, returns: torch.Tensor) -> None:
        self.adam.zero_grad()
        nn.functional.mse_loss(self._values(obs, policy_ids), returns).backward()
        average_gradients(self.critic.parameters(), self._cfg)
        self.adam.step()

    def _joined(self, obs: TensorDict) -> torch.Tensor:
        return torch.cat([obs[name] for name in self._groups], dim=1).float()

    def _states(self, obs: TensorDict) -> torch.Tensor:
        return self.normalizer(self._joined(obs)).clamp(-LIMIT, LIMIT)

    def _values(self, obs: TensorDict, policy_ids: torch.Tensor) -> torch.Tensor:
        return self.critic(self._states(obs)).gather(1, policy_ids[:, None]).squeeze(1)
