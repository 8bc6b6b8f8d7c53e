"""What the subclasses of rsl_rl's PPO that Isaac Lab ships come to in an ensemble's settings."""

from __future__ import annotations

from typing import Any

from rsl_rl.algorithms import PPO

from isaaclab_sapg.validation import InputError

from .classes import as_plain

_TASK_BALANCE = "isaaclab_sapg.ensemble.extensions.task_balance:TaskBalance"
_TASK_BALANCE_KEYS = ("task_names", "task_encoding_obs_group", "task_encoding_slice")


def translated(algorithm: dict[str, Any], cls: Any) -> dict[str, Any]:
    """Return ``cfg["algorithm"]`` with what its class ``cls`` adds to PPO as settings, or refuse the class."""
    name = as_plain(cls)
    if cls is PPO:
        return algorithm
    if name == "isaaclab_tasks.contrib.keyboard.agents.models:SharedEncoderPPO":
        return algorithm | {"shared_modules": ["encoders"]}
    if name == "isaaclab_tasks.contrib.multitask_manipulation.agents.ppo:TaskBalancedPPO":
        own = {key: value for key, value in algorithm.items() if key in _TASK_BALANCE_KEYS}
        rest = {key: value for key, value in algorithm.items() if key not in own}
        return rest | {"extensions": {"task_balance": {"class_name": _TASK_BALANCE, **own}}}
    if isinstance(cls, type) and issubclass(cls, PPO):
        raise InputError(
            f"An ensemble would not run the methods of {name} (algorithm.class_name). Set that key to PPO, and add"
            " what the class does under algorithm.extensions. See docs/extending.md."
        )
    raise InputError(f"Only a PPO config can become an ensemble's, and algorithm.class_name is {name}.")
