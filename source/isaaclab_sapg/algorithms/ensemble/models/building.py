"""Builds the user's models as rsl_rl does, and finds the layers that an ensemble needs in them."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rsl_rl.models import MLPModel, RNNModel
from rsl_rl.modules import MLP, RNN
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.algorithms.model_cfg import ModelCfg
from isaaclab_sapg.core.validation import InputError, check_choice

from .papers import PaperMLPModel, PaperRNNModel

PAPER_CLASSES = {MLPModel: PaperMLPModel, RNNModel: PaperRNNModel}


def build_model(
    cfg: ModelCfg, obs: TensorDict, obs_groups: dict[str, list[str]], role: str, output_dim: int, **changes: Any
) -> Any:
    """Return a plain rsl_rl model. ``role`` is ``actor`` or ``critic``, and ``changes`` replace its keywords."""
    cls, arguments = cfg.cls, copy.deepcopy(cfg.arguments) | changes
    if any(cfg.paper_parts.values()):
        cls, arguments = PAPER_CLASSES[cls], arguments | cfg.paper_parts
    try:
        model = cls(obs, obs_groups, role, output_dim, **arguments)
    except (ValueError, TypeError) as error:
        raise InputError(f"The {role}, a {cfg.cls.__name__}, cannot be built from its settings: {error}") from error
    if cfg.zero_init_bias:
        for layer in linear_layers(model).values():
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
        if getattr(model, "distribution", None) is not None and hasattr(model, "mlp"):
            model.distribution.init_mlp_weights(model.mlp)  # It may keep its initial noise in a bias.
    return model


def share_modules(actor: nn.Module, critic: nn.Module, names: list[str]) -> None:
    """Make the critic use these modules of the actor. They stay the actor's alone in checkpoints and clipping."""
    for name in names:
        check_choice("algorithm.shared_modules", name, sorted(actor._modules.keys() & critic._modules.keys()))
        theirs, ours = (
            {key: value.shape for key, value in getattr(model, name).state_dict().items()} for model in (actor, critic)
        )
        if theirs != ours:
            raise InputError(f"algorithm.shared_modules: the actor's and the critic's '{name}' differ in shape.")
        delattr(critic, name)
        vars(critic)[name] = getattr(actor, name)  # setattr would register it in the critic again.


def activate_in_place(model: nn.Module) -> None:
    """Let the activations of rsl_rl's MLPs overwrite their input, which only a linear layer's result ever is.

    Backpropagation then keeps one tensor for each layer in place of two, and ELU's gradient needs no exponential.
    """
    for mlp in model.modules():
        if type(mlp) is MLP:
            for layer in mlp.children():
                if isinstance(layer, nn.ELU | nn.ReLU):
                    layer.inplace = True


def linear_layers(model: nn.Module) -> dict[str, nn.Linear]:
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}


def find_memory(model: nn.Module, role: str) -> str | None:
    """Return the name of a recurrent model's recurrent module."""
    if not getattr(model, "is_recurrent", False):
        return None
    names = [name for name, module in model.named_modules() if type(module) is RNN]
    if len(names) != 1:
        raise InputError(
            f"The {role}, a {type(model).__name__}, is recurrent and has {len(names)} of rsl_rl's RNN modules. An"
            " ensemble keeps the state of exactly one. Build the model's memory from rsl_rl.modules.RNN."
        )
    return names[0]


def find_latent_layer(model: nn.Module, chosen: str | None, role: str) -> str:
    """Return the name of the linear layer that is to read the latent: the head's first, or else the model's."""
    names = [name for name, layer in linear_layers(model).items() if layer.bias is not None]
    if not names:
        raise InputError(f"The {role} has no nn.Linear with a bias to add the latent to. Give it one.")
    name = chosen or next((name for name in names if name.startswith("mlp.")), names[0])
    check_choice(f"{role}.latent_layer", name, names)
    return name


def find_output_layer(model: nn.Module) -> str | None:
    """Return the name of the linear layer whose result the model returns, where that is certain."""
    names = [name for name in linear_layers(model) if name.startswith("mlp.")]
    return names[-1] if names and type(model).forward is MLPModel.forward else None


@contextmanager
def buffers_in_place(module: nn.Module) -> Iterator[None]:
    """Keep the module's buffers where they are.

    rsl_rl's normaliser binds a new tensor to ``_std``, and a CUDA graph is recorded again whenever an address changes.
    """
    before = [(owner, *entry) for owner in module.modules() for entry in owner.named_buffers(recurse=False)]
    yield
    for owner, name, buffer in before:
        if (present := getattr(owner, name)) is not buffer:
            setattr(owner, name, buffer.copy_(present))
