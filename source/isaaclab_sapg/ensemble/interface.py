"""Checks that an environment speaks rsl_rl 5's interface, before a mistake in it surfaces deep inside torch."""

from __future__ import annotations

from typing import Any

import torch
from tensordict import TensorDictBase

from isaaclab_sapg.validation import InputError


def check_observations(obs: Any, groups: Any = ()) -> None:
    """Raise :class:`InputError` unless ``obs`` is a ``TensorDict`` whose ``groups`` the networks can read."""
    if not isinstance(obs, TensorDictBase):
        raise InputError(
            f"The environment returned its observations as a {type(obs).__name__}. rsl_rl 5 needs groups by name from"
            " get_observations() and step(), such as TensorDict({'policy': obs}, batch_size=[num_envs])."
        )
    for name in groups:
        if name in obs.keys() and obs[name].dtype == torch.float64 != torch.get_default_dtype():  # noqa: SIM118
            raise InputError(f"The observation group '{name}' is float64, and the networks are not. Return .float().")


def per_environment(name: str, values: Any, num_envs: int) -> torch.Tensor:
    """Return one of a step's results as ``[N]``. It may come as ``[N, 1]``."""
    if not isinstance(values, torch.Tensor) or values.numel() != num_envs:
        found = f"shape {list(values.shape)}" if isinstance(values, torch.Tensor) else f"a {type(values).__name__}"
        raise InputError(f"The environment's {name} must be a tensor of shape [{num_envs}], and not {found}.")
    return values.reshape(-1)
