"""Checks an environment's observations, so that a mistake gets a clear error and not one from inside torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from tensordict import TensorDictBase

from isaaclab_sapg.core.env_hooks import TEACHER
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError, check_choice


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
    """Warn of each observation group that no entry of ``obs_groups`` lists."""
    for name in sorted(set(obs.keys()).difference([TEACHER], *obs_groups.values())):
        logger.warning(
            f"No model reads the observation group '{name}'. To give it to the critic, set"
            f" obs_groups.critic to [{', '.join([*obs_groups['critic'], name])}]."
        )
