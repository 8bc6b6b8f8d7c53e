"""rsl_rl's own PPO, untouched, with the bookkeeping that lets this package's runner log, save and resume it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import torch
from rsl_rl.env import VecEnv
from rsl_rl.utils import check_nan
from tensordict import TensorDict

from isaaclab_sapg.allocation import explaining_lack_of_memory
from isaaclab_sapg.distributed import world_size
from isaaclab_sapg.ensemble.config.classes import as_plain
from isaaclab_sapg.ensemble.learner import Learner
from isaaclab_sapg.ensemble.state.fitting import ROLES, check_fits, check_has, check_same_network
from isaaclab_sapg.ensemble.state.formats import EVERYTHING, STOCK_CFG, is_ensembles, upgraded
from isaaclab_sapg.ensemble.storage.transitions import LEADER
from isaaclab_sapg.validation import InputError, NonFiniteError


def check_is_stock(checkpoint: dict[str, Any]) -> None:
    if is_ensembles(checkpoint):
        raise InputError(
            "rsl_rl's own PPO cannot load an ensemble's checkpoint. Use the exported/policy_rsl_rl.pt that play writes."
        )


def _naming_the_remedy() -> AbstractContextManager[None]:
    return explaining_lack_of_memory(
        "The run with rsl_rl's own PPO ran out of memory. Lower --num_envs, or raise agent.algorithm.num_mini_batches."
    )


class Stock(Learner):
    """One policy, which counts as the leader. ``ppo`` is what rsl_rl built from ``cfg``: its PPO, or a subclass."""

    def __init__(self, ppo: Any, env: VecEnv, cfg: dict[str, Any], device: str) -> None:
        super().__init__(env, torch.full((env.num_envs,), LEADER), 1, device)
        self._cfg, self.ppo = cfg, ppo

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name: str) -> Any:
            """PPO's attributes, such as ``entropy_coef`` and ``optimizer``, are read and written through this."""
            return getattr(self.ppo, name) if "ppo" in vars(self) else object.__getattribute__(self, name)

        def __setattr__(self, name: str, value: Any) -> None:
            is_own = "ppo" not in vars(self) or name in vars(self) or hasattr(type(self), name)
            object.__setattr__(self if is_own else self.ppo, name, value)

    @property
    def learning_rate(self) -> float:
        return float(self.ppo.optimizer.param_groups[0]["lr"])

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self.ppo.learning_rate = rate
        for group in self.ppo.optimizer.param_groups:
            group["lr"] = rate

    @property
    def intrinsic_rewards(self) -> torch.Tensor:
        return self.ppo.intrinsic_rewards

    @property
    def distributions(self) -> list[Any]:
        return [self.get_policy().distribution]

    def act(self, obs: TensorDict) -> torch.Tensor:
        if self.ppo.storage.step == 0:
            self._begin_rollout()
        return self.ppo.act(obs)

    def process_env_step(self, obs: TensorDict, rewards: torch.Tensor, dones: torch.Tensor, extras: Any) -> None:
        if self._cfg.get("check_for_nan", True):
            try:
                check_nan(obs, rewards, dones)
            except ValueError as error:
                raise NonFiniteError(str(error)) from error
        self._record_step(rewards.view(-1), dones.view(-1).bool(), extras)
        self.ppo.process_env_step(obs, rewards, dones, extras)

    def compute_returns(self, obs: TensorDict) -> None:
        self.ppo.compute_returns(obs)

    def update(self) -> dict[str, float]:
        self.ppo.learning_rate = self.learning_rate  # Its adaptive schedule would undo a write to param_groups.
        with _naming_the_remedy():
            losses = self.ppo.update()
        self._check_update([*self.ppo.actor.parameters(), *self.ppo.critic.parameters()])
        self._finish_iteration(self._cfg["num_steps_per_env"], {})
        return losses

    def train_mode(self) -> None:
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

    def save(self) -> dict[str, Any]:
        return self._save_progress(self.get_policy()) | self.ppo.save() | {STOCK_CFG: self._definition()}

    def load(self, loaded_dict: dict[str, Any], load_cfg: dict[str, bool] | None, strict: bool) -> bool:
        checkpoint, wanted = upgraded(loaded_dict, "The checkpoint"), EVERYTHING if load_cfg is None else load_cfg
        check_is_stock(checkpoint)
        check_has(checkpoint, wanted, (*ROLES, "optimizer"))
        present = self.ppo.save()
        for name in ROLES:
            if strict and wanted.get(name):
                check_same_network(checkpoint, self._cfg, [name])
                check_fits(checkpoint[f"{name}_state_dict"], present[f"{name}_state_dict"], name)
        takes_rnd = wanted.get("rnd", wanted.get("critic")) and "rnd_state_dict" in checkpoint
        self.ppo.load(checkpoint, wanted | {"rnd": takes_rnd}, strict)
        self._load_progress(checkpoint, wanted)
        return bool(wanted.get("iteration"))

    def save_as_stock(self, policy_id: int) -> dict[str, Any]:
        self._checked_id(policy_id)
        return self.ppo.save() | {"infos": self._definition()}

    def _definition(self) -> dict[str, Any]:
        return as_plain({key: self._cfg[key] for key in (*ROLES, "obs_groups") if key in self._cfg})
