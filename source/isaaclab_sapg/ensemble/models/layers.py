"""The parts that are put into an rsl_rl model to make it many policies.

The model's own ``forward`` calls them, and knows nothing of policies. So they read whose rows these are from a
:class:`Call` that they share.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
from rsl_rl.modules import RNN, GaussianDistribution
from torch import nn
from torch.distributions import Normal
from torch.nn import functional as F

from . import recurrence


class Call:
    """What goes into one forward pass besides the observations, and what comes out besides the result."""

    policy_ids: torch.Tensor
    latents: torch.Tensor | None
    state: torch.Tensor | None
    """The recurrent state before the pass, and after it."""
    restarts: recurrence.Resets
    is_sampling: bool
    features: torch.Tensor
    """The input of the output layer, for a value head on the same trunk."""


def full_precision(x: torch.Tensor) -> torch.Tensor:
    """Undo autocast, so that ratios and losses are never computed in half precision."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def widened(weight: torch.Tensor, latent_dim: int, bound: float) -> nn.Parameter:
    """Return the weight with columns for the latent after its own, drawn uniformly within ±``bound``."""
    columns = weight.new_empty(len(weight), latent_dim).uniform_(-bound, bound)
    return nn.Parameter(torch.cat((weight.detach(), columns), dim=1), weight.requires_grad)


class LatentLinear(nn.Module):
    """A linear layer that also reads the latent of each row's policy."""

    def __init__(self, layer: nn.Linear, latent_dim: int, call: Call) -> None:
        super().__init__()
        self.in_features, self.out_features, self._call = layer.in_features, layer.out_features, call
        self.weight = widened(layer.weight, latent_dim, (layer.in_features + latent_dim) ** -0.5)
        self.bias = layer.bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        assert self._call.latents is not None
        own, for_latent = self.weight.split([self.in_features, self._call.latents.shape[1]], dim=1)
        # A latent's share is a bias per policy, so it costs nothing per row.
        biases = F.linear(self._call.latents, for_latent, self.bias)
        return F.linear(x, own) + F.embedding(self._call.policy_ids, biases)


class WindowMemory(nn.Module):
    """Stands in for rsl_rl's ``RNN``. It runs whole windows from a given state, and keeps no state itself.

    The latent joins its input, as in the papers' code, so that each policy can remember other things.
    """

    def __init__(self, memory: RNN, latent_dim: int, call: Call) -> None:
        super().__init__()
        self.rnn, self._call = memory.rnn, call
        if latent_dim:
            self.rnn.input_size += latent_dim
            self.rnn.weight_ih_l0 = widened(self.rnn.weight_ih_l0, latent_dim, self.rnn.hidden_size**-0.5)

    def initial_state(self, batch: int) -> torch.Tensor:
        parts = 2 if isinstance(self.rnn, nn.LSTM) else 1
        return self.rnn.weight_hh_l0.new_zeros(parts, self.rnn.num_layers, batch, self.rnn.hidden_size)

    def forward(self, x: torch.Tensor, masks: None = None, hidden_state: None = None) -> torch.Tensor:
        """``x`` is ``[W * T, D]``, window after window. Return ``[1, W * T, H]``, as rsl_rl does for one step."""
        call = self._call
        assert call.state is not None
        if call.latents is not None:
            x = torch.cat((x, F.embedding(call.policy_ids, call.latents)), dim=-1)
        steps = x.unflatten(0, (call.state.shape[2], -1)).transpose(0, 1)
        if call.restarts is None:
            outputs, call.state = recurrence.run(self.rnn, steps, call.state)
        else:
            outputs = recurrence.unroll(self.rnn, steps, call.state, call.restarts)
        return outputs.transpose(0, 1).flatten(0, 1)[None]


class _InEnsemble:
    """Mixed into the class of the user's action distribution."""

    call: Call
    has_std_table: bool
    is_plain_gaussian: bool

    def update(self: Any, output: torch.Tensor, *args: Any, **kwargs: Any) -> None:
        output = full_precision(output)
        if self.has_std_table:
            # With a scalar mean, rsl_rl bounds and converts the whole table [M, A]. Each row then takes its own line.
            super().update(output.new_zeros(()))  # type: ignore[misc]
            self._distribution = Normal(output, F.embedding(self.call.policy_ids, self.std))
        else:
            super().update(output, *args, **kwargs)  # type: ignore[misc]

    def sample(self: Any) -> torch.Tensor:
        # A model only updates its distribution when asked for a sample. Training needs none, and drawing one would
        # make the random stream depend on how the rows are batched.
        if not self.call.is_sampling:
            return self.mean
        if self.is_plain_gaussian:  # torch.normal would wait for the device, to check that the std is positive.
            return self.mean + self.std * torch.randn_like(self.mean)
        return super().sample()  # type: ignore[misc]


@cache
def _in_ensemble(cls: type) -> type:
    return type(cls.__name__, (_InEnsemble, cls), {})


def adapt_distribution(distribution: Any, num_policies: int, call: Call) -> str | None:
    """Prepare the actor's distribution. Return the name of its std parameter if each policy now has its own.

    That is only done for rsl_rl's Gaussian, whose parameter has a known meaning. Other distributions differ between
    policies through the network's output alone.
    """
    cls: Any = type(distribution)
    table = None
    if cls.update is GaussianDistribution.update:
        table = "log_std_param" if distribution.std_type == "log" else "std_param"
        std = getattr(distribution, table)
        setattr(distribution, table, nn.Parameter(std.detach().repeat(num_policies, 1), std.requires_grad))
    distribution.__class__ = _in_ensemble(cls)
    distribution.call, distribution.has_std_table = call, table is not None
    distribution.is_plain_gaussian = cls.__module__ == GaussianDistribution.__module__ and issubclass(
        cls, GaussianDistribution
    )
    return table
