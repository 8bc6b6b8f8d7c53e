"""Turns one rsl_rl model into all policies, by conditioning it on a learned latent for each.

The model's own ``forward`` knows nothing of policies. So the layers that are put into it read each row's policy from a
:class:`ForwardContext` that they share, and that :class:`LatentModel` fills before each pass.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import torch
from rsl_rl.modules import RNN, GaussianDistribution
from tensordict import TensorDict
from torch import nn
from torch.distributions import Normal
from torch.nn import functional as F

from isaaclab_sapg.algorithms.ensemble.cfg import EnsembleCfg
from isaaclab_sapg.core.validation import InputError

from . import recurrence
from .building import activate_in_place, buffers_in_place, find_latent_layer, find_memory
from .recurrence import Resets


class ForwardContext:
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

    def __init__(self, layer: nn.Linear, latent_dim: int, context: ForwardContext) -> None:
        super().__init__()
        self.in_features, self.out_features, self._context = layer.in_features, layer.out_features, context
        self.weight = widened(layer.weight, latent_dim, (layer.in_features + latent_dim) ** -0.5)
        self.bias = layer.bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        assert self._context.latents is not None
        own, for_latent = self.weight.split([self.in_features, self._context.latents.shape[1]], dim=1)
        # A latent's share is a bias per policy, so it costs nothing per row.
        biases = F.linear(self._context.latents, for_latent, self.bias)
        return F.linear(x, own) + F.embedding(self._context.policy_ids, biases)


class WindowMemory(nn.Module):
    """Stands in for rsl_rl's ``RNN``. It runs whole windows from a given state, and keeps no state itself.

    The latent joins its input, as in the papers' code, so that each policy can remember other things.
    """

    def __init__(self, memory: RNN, latent_dim: int, context: ForwardContext) -> None:
        super().__init__()
        self.rnn, self._context = memory.rnn, context
        if latent_dim:
            self.rnn.input_size += latent_dim
            self.rnn.weight_ih_l0 = widened(self.rnn.weight_ih_l0, latent_dim, self.rnn.hidden_size**-0.5)

    def initial_state(self, batch: int) -> torch.Tensor:
        parts = 2 if isinstance(self.rnn, nn.LSTM) else 1
        return self.rnn.weight_hh_l0.new_zeros(parts, self.rnn.num_layers, batch, self.rnn.hidden_size)

    def forward(self, x: torch.Tensor, masks: None = None, hidden_state: None = None) -> torch.Tensor:
        """``x`` is ``[W * T, D]``, window after window. Return ``[1, W * T, H]``, as rsl_rl does for one step."""
        context = self._context
        assert context.state is not None
        if context.latents is not None:
            x = torch.cat((x, F.embedding(context.policy_ids, context.latents)), dim=-1)
        steps = x.unflatten(0, (context.state.shape[2], -1)).transpose(0, 1)
        if context.restarts is None:
            outputs, context.state = recurrence.run(self.rnn, steps, context.state)
        else:
            outputs = recurrence.unroll(self.rnn, steps, context.state, context.restarts)
        return outputs.transpose(0, 1).flatten(0, 1)[None]


class _InEnsemble:
    """Mixed into the class of the user's action distribution."""

    context: ForwardContext
    has_std_table: bool
    is_plain_gaussian: bool

    def update(self: Any, output: torch.Tensor, *args: Any, **kwargs: Any) -> None:
        output = full_precision(output)
        if self.has_std_table:
            # With a scalar mean, rsl_rl bounds and converts the whole table [M, A]. Each row then takes its own line.
            super().update(output.new_zeros(()))  # type: ignore[misc]
            self._distribution = Normal(output, F.embedding(self.context.policy_ids, self.std))
        else:
            super().update(output, *args, **kwargs)  # type: ignore[misc]

    def sample(self: Any) -> torch.Tensor:
        # A model only updates its distribution when asked for a sample. Training needs none, and drawing one would
        # make the random stream depend on how the rows are batched.
        if not self.context.is_sampling:
            return self.mean
        if self.is_plain_gaussian:  # torch.normal would wait for the device, to check that the std is positive.
            return self.mean + self.std * torch.randn_like(self.mean)
        return super().sample()  # type: ignore[misc]


@cache
def _in_ensemble(cls: type) -> type:
    return type(cls.__name__, (_InEnsemble, cls), {})


def adapt_distribution(distribution: Any, num_policies: int, context: ForwardContext) -> str | None:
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
    distribution.context, distribution.has_std_table = context, table is not None
    distribution.is_plain_gaussian = cls.__module__ == GaussianDistribution.__module__ and issubclass(
        cls, GaussianDistribution
    )
    return table


class ModelInput(NamedTuple):
    """What a model reads for ``R`` rows. For a recurrent one, those are ``W`` whole windows, one after another."""

    obs: TensorDict
    policy_ids: torch.Tensor
    """``[R]``: the policy that reads each row."""
    state: torch.Tensor | None = None
    """The recurrent state at each window's start."""
    restarts: Resets = None


class LatentModel(nn.Module):
    """The user's model, with one layer that also reads a latent, and with action noise for each policy.

    It keeps no recurrent state, so evaluating rows for one purpose cannot disturb another. ``model`` has rsl_rl's
    parameter names. Only two shapes differ: that layer's weight ends with the latent's columns, and the std has a row
    for each policy.
    """

    def __init__(self, model: Any, role: str, cfg: EnsembleCfg, latent_layer: str | None) -> None:
        super().__init__()
        num_policies, latent_dim = cfg.num_policies, cfg.latent_dim
        self.latents = nn.Parameter(cfg.latent_init_std * torch.randn(num_policies, latent_dim)) if latent_dim else None
        vars(self)["template"] = copy.deepcopy(model)  # Not a submodule: it is never trained, moved or saved.
        self.model, self.context = model, ForwardContext()
        activate_in_place(model)
        self._memory = find_memory(model, role)
        self._entry: tuple[str, str] | None = None
        """The names of the weight that has the latent's columns, and of the bias beside it."""
        if self._memory is not None:
            if latent_layer is not None:
                raise InputError(f"A recurrent model reads the latent in its RNN. Leave {role}.latent_layer out.")
            model.set_submodule(self._memory, WindowMemory(model.get_submodule(self._memory), latent_dim, self.context))
            if latent_dim:
                self._entry = f"{self._memory}.rnn.weight_ih_l0", f"{self._memory}.rnn.bias_ih_l0"
        elif latent_dim:
            name = find_latent_layer(model, latent_layer, role)
            model.set_submodule(name, LatentLinear(model.get_submodule(name), latent_dim, self.context))
            self._entry = f"{name}.weight", f"{name}.bias"
        self._std: str | None = None
        if role == "actor" and (table := adapt_distribution(model.distribution, num_policies, self.context)):
            self._std = f"distribution.{table}"

    template: Any
    """The model as rsl_rl built it, on the host."""

    @property
    def stds(self) -> nn.Parameter | None:
        """The policies' std parameters ``[M, A]``, where each has its own."""
        return None if self._std is None else self.model.get_parameter(self._std)

    def initial_state(self, batch: int) -> torch.Tensor | None:
        """Return the recurrent state at the start of an episode, or None if the model is not recurrent."""
        return None if self._memory is None else self.model.get_submodule(self._memory).initial_state(batch)

    def forward(self, feed: ModelInput, stochastic: bool = False, sample: bool = False) -> torch.Tensor:
        """Return the model's output. With ``stochastic``, its ``output_*`` then describe the action distribution."""
        context = self.context
        context.policy_ids, context.state, context.restarts = feed.policy_ids, feed.state, feed.restarts
        context.latents, context.is_sampling = self.latents, sample
        return self.model(feed.obs, stochastic_output=True) if stochastic else self.model(feed.obs)

    def update_normalization(self, obs: TensorDict) -> None:
        with buffers_in_place(self.model):
            self.model.update_normalization(obs)

    @torch.no_grad()
    def fold(self, policy_id: int) -> dict[str, torch.Tensor]:
        """Return one policy as a state dict for :attr:`template`. Its latent becomes part of a bias."""
        state = self.model.state_dict()
        if self._entry is not None and self.latents is not None:
            weight, bias = self._entry
            state[weight], for_latent = state[weight].tensor_split([-self.latents.shape[1]], dim=1)
            state[bias] = state[bias] + for_latent @ self.latents[policy_id]
        if self._std is not None:
            state[self._std] = state[self._std][policy_id]
        return state

    def as_template_state(self, own: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """Return the state dict of a model with one policy and no latent as one for :attr:`template`."""
        state = {key.removeprefix("model."): value for key, value in own.items()}
        return {key: value[0] if key == self._std else value for key, value in state.items()}

    def unfold(self, stock: Mapping[str, torch.Tensor]) -> None:
        """Make every policy the one in a state dict for :attr:`template`."""
        state = dict(stock)
        if self._entry is not None and self.latents is not None:
            # Zero columns hide the latents. These still differ, so the policies part as soon as the columns learn.
            state[self._entry[0]] = nn.functional.pad(state[self._entry[0]], (0, self.latents.shape[1]))
        if self._std is not None and self.stds is not None:
            state[self._std] = state[self._std].expand(self.stds.shape)
        self.model.load_state_dict(state)
