"""Converts a critic from one scale of rewards to another, so that it goes on predicting the same returns."""

from __future__ import annotations

import copy
import warnings
from typing import Any

import torch
from tensordict import TensorDict
from torch import nn

from .actor_critic import ActorCritic
from .building import find_output_layer, linear_layers
from .conditioning import LatentModel


@torch.no_grad()
def find_value_layer(critic: nn.Module, obs: TensorDict) -> str | None:
    """Return the name of the linear layer whose result is the value. ``critic`` is a plain model on the host."""
    if (name := find_output_layer(critic)) is not None:
        return name
    # The model has a forward of its own. Only its last layer, and no function after that, passes this value on.
    mark = 1e6
    for name, layer in reversed(linear_layers(critic).items()):
        if layer.out_features == 1 and layer.bias is not None:
            trial = copy.deepcopy(critic).eval()
            trial.get_parameter(f"{name}.weight").zero_()
            trial.get_parameter(f"{name}.bias").fill_(mark)
            if (trial(obs[:2].cpu()) == mark).all():
                return name
    return None


def rescaled(state: dict[str, Any], layer: str | None, scale: float, shift: float) -> dict[str, Any]:
    """Return the state of a critic whose value is this one's times ``scale`` plus ``shift``."""
    if layer is None:
        if (scale, shift) != (1, 0):
            warnings.warn("The critic does not end in a linear layer, so its values keep their scale.", stacklevel=2)
        return state
    weight, bias = f"{layer}.weight", f"{layer}.bias"
    return state | {weight: scale * state[weight], bias: scale * state[bias] + shift}


@torch.no_grad()
def scale_values(network: ActorCritic, factor: float, obs: TensorDict) -> None:
    """Multiply the values that the network predicts by ``factor``."""
    if factor == 1:
        return
    if network.value_normalizer is not None:
        network.value_normalizer.rescale(factor)
    elif isinstance(network.critic, LatentModel):
        model, layer = network.critic.model, find_value_layer(network.critic.template, obs)
        model.load_state_dict(rescaled(model.state_dict(), layer, factor, 0.0))
    else:
        for parameter in network.critic.parameters():
            parameter.mul_(factor)
