"""The actor and the critic together, whether they are two models or two heads on one trunk."""

from __future__ import annotations

from typing import NamedTuple

import torch
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.ensemble.config.convert import TrainCfg, check_same_observations
from isaaclab_sapg.ensemble.update.losses import log_prob

from .conditioning import LatentModel, PolicyStds, full_precision
from .normalization import ValueNormalization
from .recurrence import Resets

States = list[torch.Tensor | None]
"""The recurrent state of each of :attr:`ActorCritic.models`."""


class Feed(NamedTuple):
    """What one model reads for a batch of rows, in the order of :meth:`LatentModel.forward`."""

    inputs: torch.Tensor
    policy_ids: torch.Tensor
    state: torch.Tensor | None
    restarts: Resets


class Output(NamedTuple):
    mean: torch.Tensor
    std: torch.Tensor
    value: torch.Tensor
    """In the critic's own units: standardised if values are normalised."""


class ActorCritic(nn.Module):
    """All policies and their value functions."""

    def __init__(self, cfg: TrainCfg, obs: TensorDict, obs_groups: dict[str, list[str]], num_actions: int) -> None:
        super().__init__()
        sizes = cfg.algorithm.num_policies, cfg.algorithm.latent_dim
        self.actor = LatentModel(cfg.actor, obs, obs_groups["actor"], num_actions, *sizes)
        self.critic: LatentModel | nn.Linear
        if cfg.critic is None:
            check_same_observations(obs_groups)
            self.critic = nn.Linear(self.actor.feature_dim, 1)
            if cfg.actor.zero_init_bias:
                nn.init.zeros_(self.critic.bias)
        else:
            self.critic = LatentModel(cfg.critic, obs, obs_groups["critic"], 1, *sizes)
        self.value_normalizer = ValueNormalization() if cfg.algorithm.value_normalization else None

    @property
    def models(self) -> list[LatentModel]:
        """The trunks: the actor first, and the one that feeds the value last."""
        return [self.actor, self.critic] if isinstance(self.critic, LatentModel) else [self.actor]

    def clip_groups(self) -> list[list[nn.Parameter]]:
        """Return the sets of parameters whose gradient norms are clipped together: one per trunk."""
        parts: list[nn.Module] = [*self.models] if isinstance(self.critic, LatentModel) else [self]
        return [list(part.parameters()) for part in parts]

    def latent_tables(self) -> list[nn.Parameter]:
        """Return each trunk's latents, shape ``[M, L]``."""
        return [model.latents for model in self.models if model.latents is not None]

    def std_tables(self) -> list[nn.Parameter]:
        """Return the policies' std parameters, shape ``[M, A]``, or nothing if the std depends on the state."""
        return [self.actor.distribution.table] if isinstance(self.actor.distribution, PolicyStds) else []

    def step(self, obs: TensorDict, policy_ids: torch.Tensor, states: States) -> tuple[Output, States]:
        """Advance every environment by one step."""
        results = [m.step(m.inputs(obs), policy_ids, state) for m, state in zip(self.models, states, strict=True)]
        output = Output(*self.actor.gaussian(results[0][0], policy_ids), self._value(results[-1][0]))
        return output, [state for _, state in results]

    def sample(
        self, obs: dict[str, torch.Tensor], policy_ids: torch.Tensor, states: States, noise: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, Output, States]:
        """Return a rollout step's actions, their log-probabilities, the output in reward units, and the states."""
        (mean, std, value), states = self.step(obs, policy_ids, states)
        actions = mean + std * noise
        return actions, log_prob(actions, mean, std), Output(mean, std, self.to_returns(value)), states

    def forward(self, actor_feed: Feed, critic_feed: Feed | None) -> Output:
        """Evaluate training rows. A separate critic reads ``critic_feed``, which may hold fewer rows."""
        features = self.actor(*actor_feed)
        mean, std = self.actor.gaussian(features, actor_feed.policy_ids)
        return Output(mean, std, self._value(features if critic_feed is None else self.critic(*critic_feed)))

    def policy(self, feed: Feed) -> tuple[torch.Tensor, torch.Tensor]:
        """Return only the action mean and standard deviation."""
        return self.actor.gaussian(self.actor(*feed), feed.policy_ids)

    def value(self, feed: Feed) -> torch.Tensor:
        """Return only the value. ``feed`` is for the last of :attr:`models`."""
        return self._value(self.models[-1](*feed))

    def to_returns(self, value: torch.Tensor) -> torch.Tensor:
        """Convert from the critic's units to those of the scaled reward."""
        return value if self.value_normalizer is None else self.value_normalizer.inverse(value)

    def _value(self, features: torch.Tensor) -> torch.Tensor:
        head = self.critic.head if isinstance(self.critic, LatentModel) else self.critic
        return full_precision(head(features)).squeeze(-1)
