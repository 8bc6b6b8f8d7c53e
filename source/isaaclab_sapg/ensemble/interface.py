"""Checks that an environment speaks rsl_rl 5's interface, before a mistake in it surfaces deep inside torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from tensordict import TensorDictBase

from isaaclab_sapg.validation import InputError, check_choice

from .env_hooks import TEACHER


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


def check_groups_exist(obs: TensorDictBase, obs_groups: Mapping[str, Sequence[str]]) -> None:
    for role, names in obs_groups.items():
        for name in names:
            check_choice(f"obs_groups.{role}", name, obs.keys())


def warn_of_unread_groups(obs: TensorDictBase, obs_groups: Mapping[str, Sequence[str]]) -> None:
    """``obs_groups`` has the groups of every model that there is."""
    for name in sorted(set(obs.keys()).difference([TEACHER], *obs_groups.values())):
        print(
            f"[WARNING] No model reads the observation group '{name}'. To give it to the critic, set"
            f" obs_groups.critic to [{', '.join([*obs_groups['critic'], name])}].",
            flush=True,
        )


def per_environment(name: str, values: Any, num_envs: int) -> torch.Tensor:
    """Return one of a step's results as ``[N]``. It may come as ``[N, 1]``."""
    if not isinstance(values, torch.Tensor) or values.numel() != num_envs:
        found = f"shape {list(values.shape)}" if isinstance(values, torch.Tensor) else f"a {type(values).__name__}"
        raise InputError(f"The environment's {name} must be a tensor of shape [{num_envs}], and not {found}.")
    return values.reshape(-1)
