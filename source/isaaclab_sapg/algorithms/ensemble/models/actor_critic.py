"""The actor and the critic together, whether they are two models or two heads on one trunk."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules import EmpiricalNormalization
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.algorithms.ensemble.cfg import EnsembleCfg, check_same_observations
from isaaclab_sapg.algorithms.model_cfg import parse_model
from isaaclab_sapg.core.classes import is_rsl_rls
from isaaclab_sapg.core.validation import InputError

from .building import buffers_in_place, build_model, find_output_layer, share_modules
from .conditioning import LatentModel, ModelInput, full_precision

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

    def __init__(self, config: Mapping[str, Any], algorithm: EnsembleCfg, obs: TensorDict, num_actions: int) -> None:
        super().__init__()
        obs_groups = config["obs_groups"]
        self.actor_cfg = parse_model(config, "actor")
        self.critic_cfg = None if algorithm.shared_trunk else parse_model(config, "critic")
        actor = build_model(self.actor_cfg, obs, obs_groups, "actor", num_actions)
        if getattr(actor, "distribution", None) is None:
            raise InputError(
                f"The actor, a {self.actor_cfg.cls.__name__}, has no distribution. Set actor.distribution_cfg."
            )
        self._acts_at_mean = type(actor).forward is MLPModel.forward and is_rsl_rls(type(actor.distribution))
        self.actor = LatentModel(actor, "actor", algorithm, self.actor_cfg.latent_layer)
        self.critic: LatentModel | nn.Linear
        if self.critic_cfg is None:
            check_same_observations(obs_groups)
            self.critic = self._value_head(self.actor_cfg.zero_init_bias)
        else:
            if algorithm.share_cnn_encoders and not hasattr(actor, "cnns"):
                raise InputError("algorithm.share_cnn_encoders needs an actor that has CNNs. Turn it off.")
            shared = {"cnns": actor.cnns} if algorithm.share_cnn_encoders else {}
            critic = build_model(self.critic_cfg, obs, obs_groups, "critic", 1, **shared)
            share_modules(actor, critic, algorithm.shared_modules)
            self.critic = LatentModel(critic, "critic", algorithm, self.critic_cfg.latent_layer)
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
        actions = self.actor(ModelInput(obs, policy_ids, states[0]), stochastic=True, sample=True)
        model = self.actor.model
        values = self.to_returns(self._value_beside_actor(ModelInput(obs, policy_ids, states[-1])))
        states = [each.context.state for each in self.models]
        return actions, model.get_output_log_prob(actions), model.output_distribution_params, values, states

    def forward(self, actor_feed: ModelInput, critic_feed: ModelInput, actions: torch.Tensor) -> Output:
        """Evaluate training rows. A separate critic reads ``critic_feed``, which may hold only the first of them."""
        log_probs, model = self.log_probs(actor_feed, actions), self.actor.model
        distribution = model.output_mean, model.output_distribution_params
        return Output(*distribution, log_probs, model.output_entropy, self._value_beside_actor(critic_feed))

    def actions(self, feed: ModelInput, output: Output) -> torch.Tensor:
        """Return the actions ``[R, A]`` that the policies take without noise. ``output`` is the answer for ``feed``.

        They are the means, unless the user's distribution or model changes those, as a final tanh does.
        """
        return output.mean if self._acts_at_mean else self.actor(feed)

    def log_probs(self, feed: ModelInput, actions: torch.Tensor) -> torch.Tensor:
        """Return only log π(a) ``[R]``."""
        self.actor(feed, stochastic=True)
        return self.actor.model.get_output_log_prob(actions)

    def params(self, feed: ModelInput) -> Params:
        """Return only the action distributions."""
        self.actor(feed, stochastic=True)
        return self.actor.model.output_distribution_params

    def value(self, feed: ModelInput) -> torch.Tensor:
        """Return only the value ``[R]``. ``feed`` is for the last of :attr:`models`."""
        if not isinstance(self.critic, LatentModel):
            self.actor(feed)
        return self._value_beside_actor(feed)

    def next_values(self, obs: TensorDict, policy_ids: torch.Tensor, states: States) -> torch.Tensor:
        """Return the values ``[N]`` of the observation after a rollout, in the units of the scaled reward."""
        return self.to_returns(self.value(ModelInput(obs, policy_ids, states[-1])))

    def kl(self, p: Params, q: Params) -> torch.Tensor:
        """Return KL(p ‖ q) ``[R]``."""
        return self.actor.model.get_kl_divergence(p, q)

    def to_returns(self, value: torch.Tensor) -> torch.Tensor:
        """Convert from the critic's units to those of the scaled reward."""
        return value if self.value_normalizer is None else self.value_normalizer.inverse(value)

    def _value_beside_actor(self, feed: ModelInput) -> torch.Tensor:
        """On a shared trunk, the actor's last pass has left its features behind."""
        value = self.critic(feed if isinstance(self.critic, LatentModel) else self.actor.context.features)
        return full_precision(value).squeeze(-1)

    def _value_head(self, zero_bias: bool) -> nn.Linear:
        name, context = find_output_layer(self.actor.template), self.actor.context
        if name is None:
            raise InputError(
                "algorithm.shared_trunk puts the value beside the last layer of the actor's mlp, and a"
                f" {type(self.actor.model).__name__} has a forward of its own. Turn shared_trunk off."
            )

        def keep_features(_: nn.Module, inputs: tuple[Any, ...]) -> None:
            context.features = inputs[0]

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


class ValueNormalization(EmpiricalNormalization):
    """Converts between returns and the standardised values that the critic predicts, which are bounded by ±5."""

    LIMIT = 5.0

    def __init__(self) -> None:
        super().__init__(1, eps=1e-5)

    @property
    def scale(self) -> torch.Tensor:
        return (self._var[0] + self.eps).sqrt()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return ((x - self._mean[0]) / self.scale).clamp(-self.LIMIT, self.LIMIT)

    def inverse(self, y: torch.Tensor) -> torch.Tensor:
        return y.clamp(-self.LIMIT, self.LIMIT) * self.scale + self._mean[0]

    def rescale(self, factor: float) -> None:
        """Make the same standardised values stand for returns that are ``factor`` times as large."""
        self._mean.mul_(factor)
        self._var.copy_(((self._var + self.eps) * factor**2 - self.eps).clamp(min=0))
        self._std.copy_(self._var.sqrt())

    def update(self, x: torch.Tensor) -> None:
        with buffers_in_place(self):
            super().update(x)
