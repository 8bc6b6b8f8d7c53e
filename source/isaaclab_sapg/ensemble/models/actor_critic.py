"""The actor and the critic together, whether they are two models or two heads on one trunk."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from rsl_rl.models import MLPModel
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.ensemble.config.classes import is_rsl_rls
from isaaclab_sapg.ensemble.config.convert import TrainCfg, check_same_observations
from isaaclab_sapg.validation import InputError

from .building import build_model, find_output_layer, share_modules
from .conditioning import Feed, LatentModel
from .layers import full_precision
from .normalization import ValueNormalization

States = list[torch.Tensor | None]
"""The recurrent state of each of :attr:`ActorCritic.models`."""

Params = tuple[torch.Tensor, ...]
"""An action distribution for each row, as rsl_rl gives it: a Gaussian's mean and std, or a Beta's α and β."""


class Output(NamedTuple):
    """The network's present answer for ``R`` rows."""

    mean: torch.Tensor
    """``[R, A]``: the distribution's mean. For what a deployed policy does, see :meth:`ActorCritic.actions`."""
    params: Params
    log_probs: torch.Tensor
    """``[R]``: of the rows' actions."""
    entropy: torch.Tensor
    value: torch.Tensor
    """In the critic's own units: standardised if values are normalised. It may leave the extensions' rows out."""


class ActorCritic(nn.Module):
    """All policies and their value functions."""

    def __init__(self, cfg: TrainCfg, obs: TensorDict, obs_groups: dict[str, list[str]], num_actions: int) -> None:
        super().__init__()
        algorithm = cfg.algorithm
        sizes = algorithm.num_policies, algorithm.latent_dim
        actor = build_model(cfg.actor, obs, obs_groups, "actor", num_actions)
        if getattr(actor, "distribution", None) is None:
            raise InputError(f"The actor, a {cfg.actor.cls.__name__}, has no distribution. Set actor.distribution_cfg.")
        self._acts_at_mean = type(actor).forward is MLPModel.forward and is_rsl_rls(type(actor.distribution))
        self.actor = LatentModel(actor, "actor", *sizes, cfg.actor.latent_layer)
        self.critic: LatentModel | nn.Linear
        if cfg.critic is None:
            check_same_observations(obs_groups)
            self.critic = self._value_head(cfg.actor.zero_init_bias)
        else:
            if algorithm.share_cnn_encoders and not hasattr(actor, "cnns"):
                raise InputError("algorithm.share_cnn_encoders needs an actor that has CNNs. Turn it off.")
            shared = {"cnns": actor.cnns} if algorithm.share_cnn_encoders else {}
            critic = build_model(cfg.critic, obs, obs_groups, "critic", 1, **shared)
            share_modules(actor, critic, algorithm.shared_modules)
            self.critic = LatentModel(critic, "critic", *sizes, cfg.critic.latent_layer)
        self.value_normalizer = ValueNormalization() if algorithm.value_normalization else None
        self._wrapper_attributes = _attributes(self.actor)
        for model in self.models:
            model.register_load_state_dict_pre_hook(_refuse_plain_state)

    @property
    def models(self) -> list[LatentModel]:
        """The actor, and the critic unless that is only a head. So the last one feeds the value."""
        return [self.actor, self.critic] if isinstance(self.critic, LatentModel) else [self.actor]

    def check_no_stray_attributes(self) -> None:
        """Refuse an assignment such as ``alg.actor.obs_normalization = False``, which missed the model inside."""
        for role, wrapper in zip(("actor", "critic"), self.models, strict=False):
            for name in sorted(_attributes(wrapper) - self._wrapper_attributes):
                if hasattr(wrapper.model, name) and not hasattr(nn.Module, name):
                    delattr(wrapper, name)
                    raise InputError(f"alg.{role}.{name} has no effect. Assign to alg.{role}.model.{name} instead.")

    def clip_groups(self) -> list[list[nn.Parameter]]:
        """Return the sets of parameters whose gradient norms are clipped together: one per trunk."""
        parts: list[nn.Module] = [*self.models] if isinstance(self.critic, LatentModel) else [self]
        return [list(part.parameters()) for part in parts]

    def latent_tables(self) -> list[nn.Parameter]:
        """Return each trunk's latents, shape ``[M, L]``."""
        return [model.latents for model in self.models if model.latents is not None]

    def std_tables(self) -> list[nn.Parameter]:
        """Return the policies' std parameters, shape ``[M, A]``, or nothing unless each has its own."""
        return [] if self.actor.stds is None else [self.actor.stds]

    def sample(
        self, obs: TensorDict, policy_ids: torch.Tensor, states: States
    ) -> tuple[torch.Tensor, torch.Tensor, Params, torch.Tensor, States]:
        """Return a rollout step's actions, their log-probabilities and distributions, the values, and the states."""
        actions = self.actor(Feed(obs, policy_ids, states[0]), stochastic=True, sample=True)
        model = self.actor.model
        values = self.to_returns(self._value_beside_actor(Feed(obs, policy_ids, states[-1])))
        states = [each.call.state for each in self.models]
        return actions, model.get_output_log_prob(actions), model.output_distribution_params, values, states

    def forward(self, actor_feed: Feed, critic_feed: Feed, actions: torch.Tensor) -> Output:
        """Evaluate training rows. A separate critic reads ``critic_feed``, which may hold only the first of them."""
        log_probs, model = self.log_probs(actor_feed, actions), self.actor.model
        distribution = model.output_mean, model.output_distribution_params
        return Output(*distribution, log_probs, model.output_entropy, self._value_beside_actor(critic_feed))

    def actions(self, feed: Feed, output: Output) -> torch.Tensor:
        """Return the actions ``[R, A]`` that the policies take without noise. ``output`` is the answer for ``feed``.

        They are the means, unless the user's distribution or model changes those, as a final tanh does.
        """
        return output.mean if self._acts_at_mean else self.actor(feed)

    def log_probs(self, feed: Feed, actions: torch.Tensor) -> torch.Tensor:
        """Return only log π(a) ``[R]``."""
        self.actor(feed, stochastic=True)
        return self.actor.model.get_output_log_prob(actions)

    def params(self, feed: Feed) -> Params:
        """Return only the action distributions."""
        self.actor(feed, stochastic=True)
        return self.actor.model.output_distribution_params

    def value(self, feed: Feed) -> torch.Tensor:
        """Return only the value ``[R]``. ``feed`` is for the last of :attr:`models`."""
        if not isinstance(self.critic, LatentModel):
            self.actor(feed)
        return self._value_beside_actor(feed)

    def next_values(self, obs: TensorDict, policy_ids: torch.Tensor, states: States) -> torch.Tensor:
        """Return the values ``[N]`` of the observation after a rollout, in the units of the scaled reward."""
        return self.to_returns(self.value(Feed(obs, policy_ids, states[-1])))

    def kl(self, p: Params, q: Params) -> torch.Tensor:
        """Return KL(p ‖ q) ``[R]``."""
        return self.actor.model.get_kl_divergence(p, q)

    def to_returns(self, value: torch.Tensor) -> torch.Tensor:
        """Convert from the critic's units to those of the scaled reward."""
        return value if self.value_normalizer is None else self.value_normalizer.inverse(value)

    def _value_beside_actor(self, feed: Feed) -> torch.Tensor:
        """On a shared trunk, the actor's last pass has left its features behind."""
        value = self.critic(feed if isinstance(self.critic, LatentModel) else self.actor.call.features)
        return full_precision(value).squeeze(-1)

    def _value_head(self, zero_bias: bool) -> nn.Linear:
        name, call = find_output_layer(self.actor.template), self.actor.call
        if name is None:
            raise InputError(
                "algorithm.shared_trunk puts the value beside the last layer of the actor's mlp, and a"
                f" {type(self.actor.model).__name__} has a forward of its own. Turn shared_trunk off."
            )

        def keep_features(_: nn.Module, inputs: tuple[Any, ...]) -> None:
            call.features = inputs[0]

        layer = self.actor.model.get_submodule(name)
        layer.register_forward_pre_hook(keep_features)
        head = nn.Linear(layer.in_features, 1)
        if zero_bias:
            nn.init.zeros_(head.bias)
        return head


def _refuse_plain_state(wrapper: LatentModel, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """With ``strict=False``, the weights of a plain rsl_rl model would all be skipped in silence."""
    if any(prefix + key in state for key in wrapper.model.state_dict().keys() - {"latents"}):
        raise InputError(
            "These weights are a plain rsl_rl model's, and this module holds all policies. Use"
            " alg.load({'actor_state_dict': weights}, {'actor': True}, strict=True), or the same for the critic."
        )


def _attributes(module: nn.Module) -> set[str]:
    return {*vars(module), *dict(module.named_children())}
