"""What every learner keeps besides its networks, so that one runner can count, log, save and resume them all."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict

from isaaclab_sapg.distributed import averaged, world_size
from isaaclab_sapg.validation import InputError, NonFiniteError, as_type, check_range

from .config.assignments import ASSIGNABLE, FIXED, checked_setting, not_assignable
from .env_hooks import curriculum_state, load_curriculum_state, task_name
from .metrics.episodes import Episodes
from .metrics.report import Report
from .state.curricula import isaac_lab_state, load_isaac_lab_state
from .state.formats import FORMAT_VERSION
from .state.storable import storable
from .storage.transitions import LEADER


class Learner(ABC):
    """The abstract methods are rsl_rl's interface of an algorithm, and one for export."""

    rnd: Any
    """rsl_rl's ``RandomNetworkDistillation``, or None."""

    def __init__(self, env: VecEnv, policy_ids: torch.Tensor, num_policies: int, device: str) -> None:
        self.device, self.num_policies = device, num_policies
        self.policy_ids = policy_ids.to(device)
        """Which policy drives each environment. Shape ``[N]``."""
        self.iteration = 0
        """How many iterations are complete."""
        self.env_steps = 0
        self.episodes = Episodes(self.policy_ids, num_policies)
        self.report = Report()
        """On the last complete iteration."""
        self._env = env
        self._runner_log: dict[str, Any] = {}
        self._lengths: torch.Tensor | int = 0
        """The episodes' lengths after the last rollout."""

    @abstractmethod
    def act(self, obs: TensorDict) -> torch.Tensor: ...
    @abstractmethod
    def process_env_step(self, obs: TensorDict, rewards: torch.Tensor, dones: torch.Tensor, extras: Any) -> None: ...
    @abstractmethod
    def compute_returns(self, obs: TensorDict) -> None: ...
    @abstractmethod
    def update(self) -> dict[str, float]: ...
    @abstractmethod
    def train_mode(self) -> None: ...
    @abstractmethod
    def eval_mode(self) -> None: ...
    @abstractmethod
    def broadcast_parameters(self) -> None: ...
    @abstractmethod
    def get_policy(self, policy_id: int = LEADER) -> Any: ...
    @abstractmethod
    def save(self) -> dict[str, Any]: ...
    @abstractmethod
    def load(self, loaded_dict: dict[str, Any], load_cfg: dict[str, bool] | None, strict: bool) -> bool: ...
    @abstractmethod
    def save_as_stock(self, policy_id: int) -> dict[str, Any]: ...

    @property
    @abstractmethod
    def learning_rate(self) -> float: ...
    @learning_rate.setter
    @abstractmethod
    def learning_rate(self, rate: float) -> None: ...
    @property
    @abstractmethod
    def intrinsic_rewards(self) -> torch.Tensor:
        """Of the last step, where there is RND."""

    @property
    @abstractmethod
    def distributions(self) -> list[Any]:
        """The action distributions that are trained."""

    def use_env(self, env: VecEnv) -> None:
        """Follow a script that has given the runner another environment of the same sizes."""
        self._env = env

    def rank_state(self) -> dict[str, Any]:
        """Return what differs from rank to rank, on the host."""
        return {"last_episodes": {name: values.cpu() for name, values in self.episodes.last.items()}}

    def load_rank_state(self, state: dict[str, Any]) -> None:
        self.episodes.last = {name: values.to(self.device) for name, values in state["last_episodes"].items()}

    def _checked_id(self, policy_id: int) -> int:
        policy_id = as_type("policy_id", policy_id, int)
        check_range("policy_id", policy_id, least=0, most=self.num_policies - 1)
        return policy_id

    def _begin_rollout(self) -> None:
        for tag in self.report.scalars:  # An environment may reuse its log dict.
            self._runner_log.pop(tag, None)
        if hasattr(self._env, "episode_length_buf"):  # Between rollouts, a runner may cut episodes or reset them.
            lengths = self._env.episode_length_buf.to(self.device)
            self.episodes.restart(lengths != self._lengths, is_whole=lengths == 0)

    def _record_step(
        self, rewards: torch.Tensor, dones: torch.Tensor, extras: dict[str, Any]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return where a whole episode ended, and its fitness."""
        # rsl_rl's logger holds on to this dict until after the update, which adds the learner's tags to it.
        self._runner_log = extras["episode"] if "episode" in extras else extras.setdefault("log", {})
        return self.episodes.record(rewards, dones, extras)

    def _check_update(self, tensors: Iterable[torch.Tensor]) -> None:
        if not torch.stack([tensor.isfinite().all() for tensor in tensors]).all():
            raise NonFiniteError(
                f"The update of iteration {self.iteration} made the loss or weights NaN or infinite. Nothing was saved."
                " Lower algorithm.learning_rate or the rewards' scale, or turn obs_normalization on."
            )

    def _finish_iteration(
        self, num_steps: int, scalars: Mapping[str, torch.Tensor | float], kl_matrix: torch.Tensor | None = None
    ) -> None:
        self.iteration += 1
        if hasattr(self._env, "episode_length_buf"):
            self._lengths = self._env.episode_length_buf.to(self.device, copy=True)
        self.env_steps += len(self.policy_ids) * num_steps * world_size()
        tensors = {tag: averaged(value) for tag, value in scalars.items() if isinstance(value, torch.Tensor)}
        numbers = {tag: value for tag, value in scalars.items() if not isinstance(value, torch.Tensor)}
        self.report = Report({"Ensemble/env_steps": self.env_steps, **numbers, **to_floats(tensors)})
        self.report.add_results(*self.episodes.policy_means())
        if kl_matrix is not None:
            self.report.add_kl_matrix(kl_matrix)
        self._runner_log.update(self.report.scalars)

    def _save_progress(self, actor: Any, **more: Any) -> dict[str, Any]:
        """Return the keys that every checkpoint of this package has. ``more`` joins the counters."""
        return {
            "format_version": FORMAT_VERSION,
            "task": task_name(self._env),
            "num_observations": getattr(actor, "obs_dim", None),
            "num_actions": self._env.num_actions,
            "progress": {"iteration": self.iteration, "env_steps": self.env_steps, **more},
            "curriculum": storable(curriculum_state(self._env), "curriculum_state()"),
            "isaac_lab": isaac_lab_state(self._env),
        }

    def _load_progress(self, checkpoint: dict[str, Any], wanted: Mapping[str, bool]) -> None:
        if wanted.get("iteration"):
            self.iteration, self.env_steps = (checkpoint["progress"][key] for key in ("iteration", "env_steps"))
        # A critic's values only hold at its stage of the curriculum. An actor alone may be wanted at any.
        if wanted.get("curriculum", wanted.get("critic")):
            load_curriculum_state(self._env, checkpoint["curriculum"])
            # Tensors that the environment made during a rollout can only be written in that mode.
            with torch.inference_mode(isinstance(self._lengths, torch.Tensor)):
                load_isaac_lab_state(self._env, checkpoint["isaac_lab"])


class ConfiguredLearner(Learner):
    """A learner whose settings are attributes, as those of rsl_rl's PPO are. Assigning one takes effect, or raises."""

    _is_built = False
    """The constructor sets this last. Until then it may assign anything."""

    @abstractmethod
    def get_setting(self, name: str) -> Any: ...
    @abstractmethod
    def set_setting(self, name: str, value: Any) -> None: ...

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name: str) -> Any:
            return self.get_setting(name) if name in ASSIGNABLE else object.__getattribute__(self, name)

        def __setattr__(self, name: str, value: Any) -> None:
            if self._is_built and name in FIXED:
                raise not_assignable(name)
            if name in ASSIGNABLE:
                if not self._is_built:
                    raise InputError(f"Assign self.{name} after calling super().__init__(), which reads the config.")
                self.set_setting(name, checked_setting(name, value))
            else:
                super().__setattr__(name, value)


def to_floats(values: Mapping[str, torch.Tensor]) -> dict[str, float]:
    """Read scalars back from the device, all at once."""
    return dict(zip(values, torch.stack(list(values.values())).tolist(), strict=True)) if values else {}
