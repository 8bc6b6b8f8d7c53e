"""An adapter for rsl_rl's own PPO, which runs unchanged, so that this package's runner can log, save and resume it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.env import VecEnv
from rsl_rl.utils import check_nan
from tensordict import TensorDict

from isaaclab_sapg.core.classes import find_callable
from isaaclab_sapg.core.distributed import world_size
from isaaclab_sapg.core.plain import as_plain, with_builtin_containers
from isaaclab_sapg.core.schema import as_type
from isaaclab_sapg.core.trees import without
from isaaclab_sapg.core.validation import InputError, NonFiniteError

from .checkpoint_checks import check_fits, check_has, check_same_network
from .env_checks import warn_of_unread_groups
from .learner import EnvStep, Learner
from .model_cfg import EXTRA_MODEL_KEYS, ROLES
from .ppo_cfg import PpoCfg, on_policy_bytes
from .registry import BASELINE
from .report import LEADER

_PPO_KEYS = [field.name for field in fields(PpoCfg)]


class RslRlPpo(Learner):
    """One policy, which counts as the leader. ``ppo`` is what rsl_rl builds from the config: its PPO, or a subclass."""

    Cfg = dict
    family = BASELINE
    memory_advice = (
        "The run with rsl_rl's own PPO ran out of memory. Lower --num_envs, or raise agent.algorithm.num_mini_batches."
    )

    def __init__(self, obs: TensorDict, env: VecEnv, cfg: Mapping[str, Any], device: str) -> None:
        super().__init__(obs, env, cfg, device)
        own = {"multi_gpu": None} | with_builtin_containers(self.config)  # rsl_rl writes into it.
        ppo = _ppo_class(own).construct_algorithm(obs, env, own, device)
        self.config["obs_groups"], self.rnd = own["obs_groups"], ppo.rnd
        warn_of_unread_groups(obs, own["obs_groups"])
        self.ppo = ppo

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name: str) -> Any:
            """PPO's attributes, such as ``entropy_coef`` and ``optimizer``, are read and written through this."""
            return getattr(self.ppo, name) if "ppo" in vars(self) else object.__getattribute__(self, name)

        def __setattr__(self, name: str, value: Any) -> None:
            is_own = "ppo" not in vars(self) or name in vars(self) or hasattr(type(self), name)
            object.__setattr__(self if is_own else self.ppo, name, value)

    @classmethod
    def adopt(cls, cfg: dict[str, Any], class_name: str) -> dict[str, Any]:
        """Keep the settings that rsl_rl has keys for."""
        algorithm = {key: value for key, value in cfg["algorithm"].items() if key in _PPO_KEYS}
        algorithm |= {"schedule": "adaptive"} if algorithm.get("schedule") == "adaptive_epoch" else {}
        added = [f"{role}.{key}" for role in ROLES for key in EXTRA_MODEL_KEYS]
        return without(cfg, added) | {"algorithm": algorithm | {"class_name": class_name}}

    @classmethod
    def _resolve_algorithm(cls, cfg: dict[str, Any]) -> dict[str, Any]:
        """Check PPO's keys. The defaults are left to rsl_rl, and a subclass may have more keys."""
        if cfg.get("class_name", "OnPolicyRunner") != "OnPolicyRunner":
            raise InputError(f"{cfg['algo']} needs a config for rsl_rl's own PPO. Name one with --agent.")
        is_plain = _ppo_class(cfg) is PPO
        known = {key: value for key, value in cfg["algorithm"].items() if is_plain or key in _PPO_KEYS}
        checked = as_type("algorithm", known, PpoCfg)
        return cfg["algorithm"] | {key: getattr(checked, key) for key in known}

    @classmethod
    def idle_settings(cls, cfg: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
        return {("algorithm.desired_kl",): "with schedule=fixed"} if cfg["algorithm"].get("schedule") == "fixed" else {}

    @classmethod
    def check_can_load(cls, cfg: Mapping[str, Any], checkpoint: dict[str, Any], roles: Iterable[str] = ROLES) -> None:
        if checkpoint["family"] != cls.family:
            raise InputError(
                f"rsl_rl's own PPO cannot load a checkpoint of {checkpoint['algo']}. For an ensemble, use the"
                " exported/policy_rsl_rl.pt that play writes."
            )
        check_same_network(checkpoint, cfg, roles)

    @classmethod
    def memory_bytes(cls, cfg: Mapping[str, Any], num_envs: int, num_obs: int, num_actions: int, trains: bool) -> int:
        rows = num_envs * cfg["num_steps_per_env"] // cfg["algorithm"].get("num_mini_batches", PpoCfg.num_mini_batches)
        return on_policy_bytes(cfg, num_envs, num_obs, num_actions, rows if trains else 0)

    def parts(self) -> dict[str, Any]:
        return {"actor": self.ppo.get_policy(), "critic": self.ppo.critic, "optimizer": self.ppo.optimizer}

    def sample_actions(self, obs: TensorDict) -> torch.Tensor:
        return self.ppo.act(obs)

    def store(self, step: EnvStep) -> None:
        if self.config.get("check_for_nan", True):
            try:
                check_nan(step.obs, step.rewards, step.dones)
            except ValueError as error:
                raise NonFiniteError(str(error)) from error
        self.ppo.process_env_step(step.obs, step.rewards, step.dones.long(), step.extras)

    def compute_returns(self, obs: TensorDict) -> None:
        self.ppo.compute_returns(obs)

    def learn(self) -> dict[str, float]:
        self.ppo.learning_rate = self.learning_rate  # Its adaptive schedule would undo a write to param_groups.
        return self.ppo.update()

    def train_mode(self) -> None:
        super().train_mode()
        self.ppo.train_mode()
        self.ppo.storage.clear()

    def eval_mode(self) -> None:
        self.ppo.eval_mode()

    def broadcast_parameters(self) -> None:
        if world_size() > 1:
            self.ppo.broadcast_parameters()

    def get_policy(self, policy_id: int = LEADER) -> Any:
        self._checked_id(policy_id)
        return self.ppo.get_policy()

    def save_state(self) -> dict[str, Any]:
        return self.ppo.save()

    def load_state(self, checkpoint: dict[str, Any], wanted: dict[str, bool], strict: bool) -> None:
        roles, present = [role for role in ROLES if strict and wanted.get(role)], self.ppo.save()
        self.check_can_load(self.config, checkpoint, roles)
        check_has(checkpoint, wanted, (*ROLES, "optimizer"))
        for role in roles:
            check_fits(checkpoint[f"{role}_state_dict"], present[f"{role}_state_dict"], role)
        takes_rnd = wanted.get("rnd", wanted.get("critic")) and "rnd_state_dict" in checkpoint
        self.ppo.load(checkpoint, wanted | {"rnd": takes_rnd}, strict)

    def save_as_stock(self, policy_id: int) -> dict[str, Any]:
        self._checked_id(policy_id)
        return self.ppo.save() | {"infos": as_plain({key: self.config[key] for key in (*ROLES, "obs_groups")})}


def _ppo_class(cfg: Mapping[str, Any]) -> Any:
    return find_callable("algorithm.class_name", cfg["algorithm"].get("class_name", "PPO"))
