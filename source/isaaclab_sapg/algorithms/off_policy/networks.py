"""The off-policy actor and critics. Inside the learner, every action lies in [-1, 1]."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable

import torch
from rsl_rl.modules import MLP
from rsl_rl.utils import resolve_nn_activation
from tensordict import TensorDict
from torch import nn
from torch.nn import functional as F

from isaaclab_sapg.algorithms.ensemble.models.papers import ClippedNormalization

from .cfg import NetworkCfg
from .equations import squashed_sample

_LOG_STD_RANGE = (-10.0, 2.0)
_OBS_LIMIT = 5.0


def _batch_norm(width: int) -> nn.Module:
    return nn.BatchNorm1d(width, momentum=0.01)


class ResidualBlock(nn.Module):
    def __init__(self, width: int, activation: str) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Linear(width, 4 * width, bias=False), _batch_norm(4 * width), resolve_nn_activation(activation)),
            *(nn.Linear(4 * width, width, bias=False), _batch_norm(width), resolve_nn_activation(activation)),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.layers(x)


def make_network(num_inputs: int, num_outputs: int, cfg: NetworkCfg) -> nn.Module:
    """Return rsl_rl's MLP, or FlashSAC's residual network."""
    if not cfg.residual:
        return MLP(num_inputs, num_outputs, cfg.hidden_dims, cfg.activation)
    width = cfg.hidden_dims[0]
    network = nn.Sequential(
        *(_batch_norm(num_inputs), nn.Linear(num_inputs, width, bias=False)),
        *(ResidualBlock(width, cfg.activation) for _ in cfg.hidden_dims),
        *(nn.RMSNorm(width), nn.Linear(width, num_outputs)),
    )
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight)
    nn.init.zeros_(network.get_parameter(f"{len(network) - 1}.bias"))
    normalize_weights(network)
    return network


@torch.no_grad()
def normalize_weights(network: nn.Module) -> None:
    """Give each row of a weight the length 1, and each norm layer's parameters together the length √width."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            F.normalize(layer.weight, dim=1, out=layer.weight)
        elif isinstance(layer, nn.BatchNorm1d | nn.RMSNorm):
            parameters: list[torch.Tensor] = list(layer.parameters())
            factor = math.sqrt(len(layer.weight)) / torch.cat(parameters).norm()
            for parameter in parameters:
                parameter.mul_(factor)


def _normalizer(size: int, cfg: NetworkCfg) -> nn.Module:
    return ClippedNormalization(size, _OBS_LIMIT) if cfg.obs_normalization else nn.Identity()


def joined(obs: TensorDict, groups: list[str]) -> torch.Tensor:
    return torch.cat([obs[name] for name in groups], dim=1).float()


class Actor(nn.Module):
    """The policy, with the interface of rsl_rl's models for playing and exporting."""

    is_recurrent = False
    middle: torch.Tensor
    half_range: torch.Tensor
    output_std: torch.Tensor

    def __init__(
        self, groups: list[str], obs_dim: int, bounds: torch.Tensor, cfg: NetworkCfg, is_gaussian: bool
    ) -> None:
        """``bounds`` ``[2, A]`` are the lowest and the highest action."""
        super().__init__()
        self.obs_groups, self.obs_dim, self.num_actions, self.is_gaussian = (
            groups,
            obs_dim,
            bounds.shape[1],
            is_gaussian,
        )
        self.obs_normalizer = _normalizer(obs_dim, cfg)
        self.network = make_network(obs_dim, self.num_actions * (2 if is_gaussian else 1), cfg)
        self.register_buffer("middle", bounds.mean(0))
        self.register_buffer("half_range", (bounds[1] - bounds[0]) / 2)
        self.register_buffer("output_std", torch.zeros(self.num_actions))  # The exploration's last mean deviation.

    def sample(self, obs: torch.Tensor, noise: torch.Tensor | None = None) -> tuple[torch.Tensor, torch.Tensor]:
        """Return actions ``[B, A]`` and their log-probabilities. A deterministic actor has no noise, and gives 0."""
        output = self.network(self.obs_normalizer(obs))
        if not self.is_gaussian:
            return output.tanh(), output.new_zeros(len(obs))
        mean, log_std = output.chunk(2, dim=1)
        low, high = _LOG_STD_RANGE
        log_std = low + (high - low) * (log_std.tanh() + 1) / 2
        if noise is not None:
            self.output_std.copy_(log_std.exp().mean(0))
        return squashed_sample(mean, log_std, torch.randn_like(mean) if noise is None else noise)

    def to_bounds(self, actions: torch.Tensor) -> torch.Tensor:
        return self.middle + self.half_range * actions

    def forward(self, obs: TensorDict, stochastic_output: bool = False) -> torch.Tensor:
        """Return the actions for the environment."""
        inputs = joined(obs, self.obs_groups)
        if not stochastic_output:
            return self.to_bounds(self.network(self.obs_normalizer(inputs))[:, : self.num_actions].tanh())
        actions = self.sample(inputs)[0]
        if not self.is_gaussian:
            actions = (actions + self.output_std * torch.randn_like(actions)).clamp(-1, 1)
        return self.to_bounds(actions)

    def reset(self, dones: torch.Tensor | None = None) -> None:
        """It has no memory to clear."""

    def as_jit(self) -> nn.Module:
        return _Exported(copy.deepcopy(self))

    def as_onnx(self) -> nn.Module:
        return self.as_jit()


class _Exported(nn.Module):
    """The actor without noise, with the signature of rsl_rl's exports."""

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.obs_normalizer, self.network, self.obs_dim = actor.obs_normalizer, actor.network, actor.obs_dim
        self.middle, self.half_range = nn.Parameter(actor.middle, False), nn.Parameter(actor.half_range, False)
        self.num_actions, self.input_names, self.output_names = actor.num_actions, ["obs"], ["actions"]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.middle + self.half_range * self.network(self.obs_normalizer(x))[:, : self.num_actions].tanh()

    @torch.jit.export
    def reset(self) -> None:
        """It has no memory to clear."""

    def get_dummy_inputs(self) -> tuple[torch.Tensor]:
        return (torch.zeros(1, self.obs_dim),)


class Critics(nn.Module):
    """Two Q-functions and their slowly moving targets. Each predicts a number, or logits over ``atoms``."""

    atoms: torch.Tensor

    def __init__(self, obs_dim: int, num_actions: int, cfg: NetworkCfg, num_atoms: int, value_range: float) -> None:
        super().__init__()
        self.obs_normalizer = _normalizer(obs_dim, cfg)
        self.online = nn.ModuleList(make_network(obs_dim + num_actions, max(num_atoms, 1), cfg) for _ in range(2))
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self.register_buffer("atoms", torch.linspace(-value_range, value_range, num_atoms))

    def inputs(self, obs: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        return torch.cat((self.obs_normalizer(obs), actions), dim=1)

    def values(self, outputs: torch.Tensor) -> torch.Tensor:
        """Return the expected values ``[..., B]`` for outputs ``[..., B, K]``."""
        return outputs.softmax(-1) @ self.atoms if len(self.atoms) else outputs.squeeze(-1)


def evaluate(networks: Iterable[nn.Module], inputs: torch.Tensor) -> torch.Tensor:
    """Return each network's output, stacked."""
    return torch.stack([network(inputs) for network in networks])
