"""One network for all policies: an MLP, LSTM or GRU model conditioned on a learned latent per policy."""

from __future__ import annotations

import math

import torch
from rsl_rl.modules import MLP, RNN, HeteroscedasticGaussianDistribution
from tensordict import TensorDict
from torch import nn
from torch.nn import functional as F

from isaaclab_sapg.ensemble.config.model_settings import DistributionCfg, ModelCfg
from isaaclab_sapg.validation import InputError

from . import recurrence
from .normalization import ClippedNormalization, Normalization


class PolicyStds(nn.Module):
    """A state-independent standard deviation for each policy, in rsl_rl's two parameterisations."""

    def __init__(self, cfg: DistributionCfg, num_policies: int, num_actions: int) -> None:
        super().__init__()
        self._is_log = cfg.std_type == "log"
        convert = math.log if self._is_log else float
        self._range = convert(max(cfg.std_range[0], 1e-6)), convert(cfg.std_range[1])
        table = torch.full((num_policies, num_actions), convert(cfg.init_std))
        self.register_parameter("log_std_param" if self._is_log else "std_param", nn.Parameter(table, cfg.learn_std))

    @property
    def table(self) -> nn.Parameter:
        """Shape ``[M, A]``."""
        return next(self.parameters())

    def forward(self, policy_ids: torch.Tensor) -> torch.Tensor:
        bounded = self.table.clamp(*self._range)
        return F.embedding(policy_ids, bounded.exp() if self._is_log else bounded)


class LatentModel(nn.Module):
    """An rsl_rl model whose first layer also reads the latent of the policy that a row belongs to.

    It keeps no recurrent state, so evaluating rows for one purpose cannot disturb another. Parameters have
    rsl_rl's names, and with no latent their shapes too.
    """

    def __init__(
        self, cfg: ModelCfg, obs: TensorDict, obs_groups: list[str], output_dim: int, num_policies: int, latent_dim: int
    ) -> None:
        super().__init__()
        for group in obs_groups:
            if obs[group].dim() != 2:
                shape = tuple(obs[group].shape[1:])
                raise InputError(f"Observation group '{group}' has shape {shape}. An ensemble needs flat vectors.")
        self.cfg = cfg
        self.obs_groups = list(obs_groups)
        self.obs_dim = sum(obs[group].shape[-1] for group in obs_groups)
        self.output_dim = output_dim
        self.obs_normalizer: nn.Module = nn.Identity()
        if cfg.obs_normalization:
            size, limit = self.obs_dim, cfg.obs_clip
            self.obs_normalizer = Normalization(size) if limit is None else ClippedNormalization(size, limit)

        distribution = cfg.distribution_cfg
        self.distribution: PolicyStds | HeteroscedasticGaussianDistribution | None = None
        if distribution is not None and distribution.state_dependent:
            self.distribution = HeteroscedasticGaussianDistribution(
                output_dim, distribution.init_std, distribution.std_range, distribution.std_type
            )
        elif distribution is not None:
            self.distribution = PolicyStds(distribution, num_policies, output_dim)

        width = cfg.rnn_hidden_dim if cfg.is_recurrent else self.obs_dim
        hidden_dims = [width if dim == -1 else dim for dim in cfg.hidden_dims]
        self.feature_dim = hidden_dims[-1]
        self._head_start = 2 * len(hidden_dims)
        outputs = getattr(self.distribution, "input_dim", output_dim)
        self.mlp = MLP(width if cfg.is_recurrent else width + latent_dim, outputs, hidden_dims, cfg.activation)
        self.rnn: RNN | None = None
        if cfg.is_recurrent:
            self.rnn = RNN(self.obs_dim + latent_dim, cfg.rnn_hidden_dim, cfg.rnn_num_layers, cfg.rnn_type)
        self.rnn_norm = nn.LayerNorm(width) if cfg.is_recurrent and cfg.rnn_layer_norm else nn.Identity()
        self.latents = nn.Parameter(torch.randn(num_policies, latent_dim)) if latent_dim else None

        if cfg.zero_init_bias:
            for layer in self.mlp:
                if isinstance(layer, nn.Linear):
                    nn.init.zeros_(layer.bias)
        if isinstance(self.distribution, HeteroscedasticGaussianDistribution):
            self.distribution.init_mlp_weights(self.mlp)

    def inputs(self, obs: TensorDict) -> torch.Tensor:
        """Return this model's observation groups, joined and normalised. Shape ``[..., D]``."""
        return self.obs_normalizer(self._join(obs))

    def update_normalization(self, obs: TensorDict) -> None:
        """Add observations of any batch shape to the running statistics."""
        if isinstance(self.obs_normalizer, Normalization):
            self.obs_normalizer.update(self._join(obs).flatten(0, -2))

    def initial_state(self, batch: int) -> torch.Tensor | None:
        """Return the recurrent state at the start of an episode, or None for an MLP."""
        if self.rnn is None:
            return None
        parts = 2 if self.cfg.rnn_type == "lstm" else 1
        return self.mlp[0].weight.new_zeros(parts, self.cfg.rnn_num_layers, batch, self.cfg.rnn_hidden_dim)

    def step(
        self, inputs: torch.Tensor, policy_ids: torch.Tensor, state: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Advance one step. ``inputs`` is ``[N, D]``. Return the last hidden layer and the new state."""
        if self.rnn is None or state is None:
            return self(inputs, policy_ids), None
        memory, state = recurrence.run(self.rnn.rnn, self._append_latents(inputs[None], policy_ids), state)
        return self._hidden_layers(self.mlp[0](self.rnn_norm(memory[0]))), state

    def forward(
        self,
        inputs: torch.Tensor,
        policy_ids: torch.Tensor,
        state: torch.Tensor | None = None,
        restarts: recurrence.Resets = None,
    ) -> torch.Tensor:
        """Return the last hidden layer for windows ``[T, W, D]`` from ``state``, or an MLP's for any ``[..., W, D]``.

        ``policy_ids`` has shape ``[W]``.
        """
        first = self.mlp[0]
        if self.rnn is not None and state is not None:
            memory = recurrence.unroll(self.rnn.rnn, self._append_latents(inputs, policy_ids), state, restarts)
            return self._hidden_layers(first(self.rnn_norm(memory)))
        if self.latents is None:
            return self._hidden_layers(first(inputs))
        # A latent's share of the first layer is a bias per policy, so it costs nothing per row.
        obs_weight, latent_weight = self.split(first.weight)
        biases = F.linear(self.latents, latent_weight, first.bias)
        return self._hidden_layers(F.linear(inputs, obs_weight) + F.embedding(policy_ids, biases))

    def split(self, weight: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Split the first layer's weight into the columns for the observation and those for the latent."""
        return weight.split([self.obs_dim, weight.shape[1] - self.obs_dim], dim=1)

    def head(self, features: torch.Tensor) -> torch.Tensor:
        """Apply the output layer."""
        for layer in list(self.mlp)[self._head_start :]:
            features = layer(features)
        return features

    def gaussian(self, features: torch.Tensor, policy_ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the actor's action mean and standard deviation, both ``[..., W, A]`` and at least float32."""
        output = full_precision(self.head(features))
        if isinstance(self.distribution, HeteroscedasticGaussianDistribution):
            mean, spread = output.unbind(-2)
            if self.distribution.std_type == "log":
                return mean, spread.clamp(*self.distribution.log_std_range).exp()
            return mean, spread.clamp(*self.distribution.std_range)
        assert self.distribution is not None, "only an actor has an action distribution"
        return output, self.distribution(policy_ids).expand_as(output)

    def _join(self, obs: TensorDict) -> torch.Tensor:
        groups = [obs[group] for group in self.obs_groups]
        return groups[0] if len(groups) == 1 else torch.cat(groups, dim=-1)

    def _append_latents(self, inputs: torch.Tensor, policy_ids: torch.Tensor) -> torch.Tensor:
        if self.latents is None:
            return inputs
        return torch.cat((inputs, F.embedding(policy_ids, self.latents).expand(len(inputs), -1, -1)), dim=-1)

    def _hidden_layers(self, x: torch.Tensor) -> torch.Tensor:
        for layer in list(self.mlp)[1 : self._head_start]:
            x = layer(x)
        return x


def full_precision(x: torch.Tensor) -> torch.Tensor:
    """Undo autocast, so that ratios and losses are never computed in half precision."""
    return x.to(torch.promote_types(x.dtype, torch.float32))
