"""One rsl_rl model as all policies: it is conditioned on a learned latent for each."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.validation import InputError

from .building import activate_in_place, find_latent_layer, find_memory
from .layers import Call, LatentLinear, WindowMemory, adapt_distribution
from .normalization import buffers_in_place
from .recurrence import Resets


class Feed(NamedTuple):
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

    def __init__(self, model: Any, role: str, num_policies: int, latent_dim: int, latent_layer: str | None) -> None:
        super().__init__()
        self.latents = nn.Parameter(torch.randn(num_policies, latent_dim)) if latent_dim else None
        vars(self)["template"] = copy.deepcopy(model)  # Not a submodule: it is never trained, moved or saved.
        self.model, self.call = model, Call()
        activate_in_place(model)
        self._memory = find_memory(model, role)
        self._entry: tuple[str, str] | None = None
        """The names of the weight that has the latent's columns, and of the bias beside it."""
        if self._memory is not None:
            if latent_layer is not None:
                raise InputError(f"A recurrent model reads the latent in its RNN. Leave {role}.latent_layer out.")
            model.set_submodule(self._memory, WindowMemory(model.get_submodule(self._memory), latent_dim, self.call))
            if latent_dim:
                self._entry = f"{self._memory}.rnn.weight_ih_l0", f"{self._memory}.rnn.bias_ih_l0"
        elif latent_dim:
            name = find_latent_layer(model, latent_layer, role)
            model.set_submodule(name, LatentLinear(model.get_submodule(name), latent_dim, self.call))
            self._entry = f"{name}.weight", f"{name}.bias"
        self._std: str | None = None
        if role == "actor" and (table := adapt_distribution(model.distribution, num_policies, self.call)):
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

    def forward(self, feed: Feed, stochastic: bool = False, sample: bool = False) -> torch.Tensor:
        """Return the model's output. With ``stochastic``, its ``output_*`` then describe the action distribution."""
        call = self.call
        call.policy_ids, call.state, call.restarts = feed.policy_ids, feed.state, feed.restarts
        call.latents, call.is_sampling = self.latents, sample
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
