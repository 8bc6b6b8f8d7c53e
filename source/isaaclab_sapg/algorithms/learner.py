"""The base class of all algorithms. It counts steps and episodes, so that one runner can log, save and resume any."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.core import distributed
from isaaclab_sapg.core.allocation import out_of_memory_as
from isaaclab_sapg.core.classes import find_callable, find_class
from isaaclab_sapg.core.distributed import gathered
from isaaclab_sapg.core.env_hooks import (
    action_clip,
    curriculum_state,
    isaac_lab_state,
    load_curriculum_state,
    load_isaac_lab_state,
    task_name,
    terrain_types,
)
from isaaclab_sapg.core.plain import as_plain, storable, with_builtin_containers
from isaaclab_sapg.core.schema import Count, as_type
from isaaclab_sapg.core.trees import merged, nested
from isaaclab_sapg.core.validation import InputError, NonFiniteError, check_range
from isaaclab_sapg.core.versions import VERSION
from isaaclab_sapg.runs.credentials import without_credentials
from isaaclab_sapg.runs.migrations import FORMAT_VERSION, upgraded

from .checkpoint_checks import check_fits, check_has, check_same_network
from .env_checks import check_groups_exist, check_observations
from .registry import get_algorithm
from .report import LEADER, LENGTH, Report

EVERYTHING = dict.fromkeys(("actor", "critic", "optimizer", "iteration", "rnd"), True)
"""What a ``load_cfg`` of None stands for."""

RUNNER_COUNTS = ("num_steps_per_env", "save_interval", "keep_last", "max_iterations")

ASSIGNED = "assigned_settings"
"""A checkpoint's entry for the settings that a script has changed since the config, and its key in ``load_cfg``."""


@dataclass
class LearnerCfg:
    """The base of the keys under ``cfg["algorithm"]``."""

    class_name: Any = None
    """The learner's class, or its name."""


class EnvStep(NamedTuple):
    """The outcome of one step of all ``N`` environments."""

    number: int
    """Within the rollout, from 0."""
    obs: TensorDict
    """The next observation."""
    rewards: torch.Tensor
    dones: torch.Tensor
    extras: dict[str, Any]
    finished: torch.Tensor
    """The ``dones`` that ended an episode whose start was seen too."""
    fitness: torch.Tensor
    """Of those episodes: the task's ``extras["fitness"]``, or the return."""


class Learner(ABC):
    """An algorithm with the interface that rsl_rl's runners drive.

    A subclass sets :attr:`Cfg`, builds its networks in ``__init__``, and has :meth:`parts`, :meth:`sample_actions`,
    :meth:`store`, :meth:`learn` and :meth:`get_policy`. The class methods run before any simulator starts.
    """

    Cfg: ClassVar[Any] = LearnerCfg
    """The dataclass of its settings, derived from :class:`LearnerCfg`."""
    family: ClassVar[str] = ""
    """Learners of one family can read each other's checkpoints. By default it is the algorithm's name."""
    extra_sections: ClassVar[tuple[str, ...]] = ()
    """The entries of a training config that it reads besides rsl_rl's."""
    extra_model_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of ``actor`` and ``critic`` that it reads besides those of the model's class."""
    memory_advice: ClassVar[str] = "The learner ran out of memory. Lower --num_envs, or the networks' widths."
    is_student: ClassVar[bool] = False
    """Whether its actor reads a task's group ``student`` by default."""
    rnd: Any = None
    """rsl_rl's ``RandomNetworkDistillation``. A learner that has one also has ``intrinsic_rewards``."""

    def __init__(self, obs: TensorDict, env: VecEnv, cfg: Mapping[str, Any], device: str) -> None:
        self.config = self.resolve(cfg)
        """The whole training config, with every default."""
        self.cfg = as_type("algorithm", self.config["algorithm"], self.Cfg)
        """Its entry ``algorithm``, as a :attr:`Cfg`."""
        check_observations(obs)
        check_groups_exist(obs, self.config["obs_groups"])
        self.device, self.num_policies = device, getattr(self.cfg, "num_policies", 1)
        self.policy_ids_cpu = assign_envs(env.num_envs, self.num_policies, terrain_types(env))
        self.policy_ids = self.policy_ids_cpu.to(device, copy=True)
        """Which policy drives each environment. Shape ``[N]``."""
        self.iteration = 0
        """How many iterations are complete."""
        self.env_steps = 0
        self.episodes = Episodes(self.policy_ids, self.num_policies)
        self.report = Report()
        """The last iteration's figures. :meth:`learn` may add to them."""
        self.env = env
        self._step = 0
        self._clip = action_clip(env, cfg)
        self._saturated: list[torch.Tensor] = []
        self._runner_log: dict[str, Any] = {}
        self._lengths: torch.Tensor | int = 0
        """The episodes' lengths after the last rollout."""

    # Before a simulator starts

    @classmethod
    def adopt(cls, cfg: dict[str, Any], class_name: str) -> dict[str, Any]:
        """Return another algorithm's config as one for this class. By default, the keys that both have carry over."""
        shared = {key.name: cfg["algorithm"][key.name] for key in fields(cls.Cfg) if key.name in cfg["algorithm"]}
        return cfg | {"algorithm": shared | {"class_name": class_name}}

    @classmethod
    def resolve(cls, cfg: Mapping[str, Any]) -> dict[str, Any]:
        """Return a copy of the config with every default. Raise :class:`InputError`, naming the key at fault."""
        spec = get_algorithm(cfg.get("algo") or cls.family, "The config's algo")
        result: dict[str, Any] = {"algo": spec.name} | merged(nested(spec.defaults), with_builtin_containers(cfg))
        base = find_callable("The learner", spec.learner)
        find_class("algorithm.class_name", result["algorithm"].get("class_name", "PPO"), base)
        if result.get("num_steps_per_env") is None:
            raise InputError("The training config has no 'num_steps_per_env'. Add it, as a whole number.")
        for key in RUNNER_COUNTS:
            if result.get(key) is not None:
                result[key] = as_type(key, result[key], Count)
        return result | {"obs_groups": result.get("obs_groups") or {}, "algorithm": cls._resolve_algorithm(result)}

    @classmethod
    def _resolve_algorithm(cls, cfg: dict[str, Any]) -> dict[str, Any]:
        return asdict(as_type("algorithm", cfg["algorithm"], cls.Cfg))

    @classmethod
    def idle_settings(cls, cfg: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
        """Return the beginnings of the keys that this resolved config ignores, each with a reason such as "with X"."""
        return {}

    @classmethod  # noqa: B027
    def check_can_train(cls, cfg: Mapping[str, Any], num_envs: int) -> None:
        """Raise :class:`InputError` if this resolved config cannot train in so many environments."""

    @classmethod
    def check_can_load(cls, cfg: Mapping[str, Any], checkpoint: dict[str, Any]) -> None:
        """Raise :class:`InputError` if a learner with this resolved config cannot start from the checkpoint."""
        if checkpoint["family"] != (cls.family or cfg["algo"]):
            raise InputError(f"{cfg['algo']} cannot start from a checkpoint of {checkpoint['algo']}.")
        check_same_network(checkpoint, cfg)

    @classmethod
    def memory_bytes(cls, cfg: Mapping[str, Any], num_envs: int, num_obs: int, num_actions: int, trains: bool) -> int:
        """Return a low estimate of the memory that it needs. A run that cannot fit is refused."""
        return 0

    @classmethod
    def for_inference(cls, cfg: dict[str, Any]) -> dict[str, Any]:
        """Return a stored config without what only training needs."""
        return cfg

    # What each algorithm provides

    @abstractmethod
    def parts(self) -> dict[str, Any]:
        """Return its modules and optimisers by name, such as ``actor``, ``critic`` and ``optimizer``.

        They are saved, loaded, checked for NaN, and copied from rank 0 at the start.
        """

    @abstractmethod
    def sample_actions(self, obs: TensorDict) -> torch.Tensor:
        """Return an action for each environment. Runners call this and :meth:`store` in inference mode."""

    @abstractmethod
    def store(self, step: EnvStep) -> None:
        """Keep the outcome of those actions."""

    def compute_returns(self, obs: TensorDict) -> None:  # noqa: B027
        """See the observation after a rollout."""

    @abstractmethod
    def learn(self) -> dict[str, float]:
        """Train on the rollout, and return the mean of each loss term."""

    @abstractmethod
    def get_policy(self, policy_id: int = LEADER) -> Any:
        """Return one policy, with the interface of rsl_rl's models."""

    # One iteration, as a runner drives it

    @classmethod
    def construct_algorithm(cls, obs: TensorDict, env: VecEnv, cfg: Mapping[str, Any], device: str) -> Self:
        with out_of_memory_as(cls.memory_advice):
            return cls(obs, env, cfg, device)

    def act(self, obs: TensorDict) -> torch.Tensor:
        if self._step == 0:
            self._begin_rollout()
        with out_of_memory_as(self.memory_advice), torch.no_grad():
            actions = self.sample_actions(obs)
        if self._clip is not None:
            self._saturated.append((actions.abs() >= 0.99 * self._clip).float().mean())
        return actions

    def process_env_step(self, obs: TensorDict, rewards: torch.Tensor, dones: torch.Tensor, extras: Any) -> None:
        size = len(self.policy_ids)
        rewards, dones = per_environment("rewards", rewards, size).float(), per_environment("dones", dones, size).bool()
        # rsl_rl's logger holds on to this dict until after the update, which adds the learner's tags to it.
        self._runner_log = extras["episode"] if "episode" in extras else extras.setdefault("log", {})
        with out_of_memory_as(self.memory_advice), torch.no_grad():
            self.store(EnvStep(self._step, obs, rewards, dones, extras, *self.episodes.record(rewards, dones, extras)))
        self._step += 1

    def update(self) -> dict[str, float]:
        env_steps = self.env_steps + len(self.policy_ids) * self._step * distributed.world_size()
        self.report = Report({"Ensemble/env_steps": env_steps})
        with out_of_memory_as(self.memory_advice):
            losses = self.learn()
        self.check_finite(parameter for module in self._modules() for parameter in module.parameters())
        self.iteration, self.env_steps, self._step = self.iteration + 1, env_steps, 0
        if hasattr(self.env, "episode_length_buf"):
            self._lengths = self.env.episode_length_buf.to(self.device, copy=True)
        if self._saturated:
            self.report.add({"Policy/saturated_actions": torch.stack(self._saturated).mean()})
        self.report.add_results(*self.episodes.policy_means())
        self._runner_log.update(self.report.scalars)
        return losses

    def _begin_rollout(self) -> None:
        self._saturated.clear()
        for tag in self.report.scalars:  # An environment may reuse its log dict.
            self._runner_log.pop(tag, None)
        if hasattr(self.env, "episode_length_buf"):  # Between rollouts, a runner may cut episodes or reset them.
            lengths = self.env.episode_length_buf.to(self.device)
            self.episodes.restart(lengths != self._lengths, is_whole=lengths == 0)

    def check_finite(self, tensors: Iterable[torch.Tensor]) -> None:
        """Raise :class:`NonFiniteError` if the update has put a NaN or an infinity into any of these."""
        checks = [tensor.isfinite().all() for tensor in tensors]
        if checks and not torch.stack(checks).all():
            raise NonFiniteError(
                f"The update of iteration {self.iteration} made the loss or weights NaN or infinite. Nothing was saved."
                " Lower algorithm.learning_rate or the rewards' scale, or turn obs_normalization on."
            )

    # Around the iterations

    def train_mode(self) -> None:
        """Prepare for training. Any number of environments can play, so too few are refused only here."""
        self.check_can_train(self.config, len(self.policy_ids))
        self._step = 0
        for module in self._modules():
            module.train()

    def eval_mode(self) -> None:
        for module in self._modules():
            module.eval()

    def broadcast_parameters(self) -> None:
        """Prepare for training on several ranks. A learner that supports them overrides this."""
        check_one_rank(self.config)

    def use_env(self, env: VecEnv) -> None:
        """Go on in another environment of the same sizes, which a script has given to the runner."""
        self.env = env

    @property
    def learning_rate(self) -> float:
        optimizer = self.parts().get("optimizer")
        return 0.0 if optimizer is None else float(optimizer.param_groups[0]["lr"])

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        for group in self.parts()["optimizer"].param_groups:
            group["lr"] = rate

    @property
    def distributions(self) -> list[Any]:
        """The action distributions that are trained."""
        return [self.get_policy().distribution]

    def _modules(self) -> list[nn.Module]:
        return [part for part in self.parts().values() if isinstance(part, nn.Module)]

    def _checked_id(self, policy_id: int) -> int:
        policy_id = as_type("policy_id", policy_id, int)
        check_range("policy_id", policy_id, least=0, most=self.num_policies - 1)
        return policy_id

    # Checkpoints

    @classmethod
    def sections(cls) -> tuple[str, ...]:
        """Return the entries of a training config that define what is learned."""
        return ("algorithm", "actor", "critic", "obs_groups", *cls.extra_sections)

    def save(self) -> dict[str, Any]:
        """Return the checkpoint: tensors and plain values only."""
        config = as_plain({key: value for key, value in self.config.items() if key != "multi_gpu"})
        actor = self.parts().get("actor")
        return {
            "format_version": FORMAT_VERSION,
            "package_version": VERSION,
            "algo": config["algo"],
            "family": self.family or config["algo"],
            "config": without_credentials(config) | {key: config[key] for key in self.sections() if key in config},
            "task": task_name(self.env),
            "num_policies": self.num_policies,
            "num_observations": getattr(getattr(actor, "model", actor), "obs_dim", None),
            "num_actions": self.env.num_actions,
            "progress": {"iteration": self.iteration, "env_steps": self.env_steps},
            "curriculum": storable(curriculum_state(self.env), "curriculum_state()"),
            "isaac_lab": isaac_lab_state(self.env),
            "lineage": [],
            **storable(self.save_state()),
        }

    def load(self, loaded_dict: dict[str, Any], load_cfg: dict[str, bool] | None, strict: bool) -> bool:
        """Restore what rsl_rl's ``load_cfg`` selects, or everything. Return whether the iteration is restored."""
        checkpoint = upgraded(loaded_dict, "The checkpoint")
        wanted = dict(EVERYTHING if load_cfg is None else load_cfg)
        self.load_state(checkpoint, wanted, strict)
        if wanted.get("iteration"):
            self.iteration, self.env_steps = (checkpoint["progress"][key] for key in ("iteration", "env_steps"))
        # A critic's values only hold at its stage of the curriculum. An actor alone may be wanted at any.
        if wanted.get("curriculum", wanted.get("critic")):
            load_curriculum_state(self.env, checkpoint["curriculum"])
            # Tensors that the environment made during a rollout can only be written in that mode.
            with torch.inference_mode(isinstance(self._lengths, torch.Tensor)):
                load_isaac_lab_state(self.env, checkpoint["isaac_lab"])
        return bool(wanted.get("iteration"))

    @property
    def replay(self) -> Any:
        """A large buffer with ``state_dict`` and ``load_state_dict``. Only the newest checkpoint has it, beside it."""
        return None

    def save_state(self) -> dict[str, Any]:
        """Return its own entries of a checkpoint. By default each of :meth:`parts`, as ``<name>_state_dict``."""
        return {f"{name}_state_dict": part.state_dict() for name, part in self.parts().items()}

    def load_state(self, checkpoint: dict[str, Any], wanted: dict[str, bool], strict: bool) -> None:
        """Restore the ``wanted`` parts. A part that is not named there follows ``optimizer`` or ``critic``.

        Set ``wanted["iteration"]`` to false if the checkpoint's counters do not apply to this learner.
        """
        self.check_can_load(self.config, checkpoint)
        for name, part in self.parts().items():
            is_module = isinstance(part, nn.Module)
            if wanted.get(name, wanted.get("critic" if is_module else "optimizer")):
                check_has(checkpoint, {name: True}, [name])
                if is_module:
                    check_fits(checkpoint[f"{name}_state_dict"], part.state_dict(), name, whole=strict)
                part.load_state_dict(checkpoint[f"{name}_state_dict"], **{"strict": strict} if is_module else {})

    def save_as_stock(self, policy_id: int) -> dict[str, Any] | None:
        """Return one policy and its value function as a checkpoint of rsl_rl's own PPO, if it has that form."""
        return None

    def rank_state(self) -> dict[str, Any]:
        """Return what differs from rank to rank, on the host. Only resuming restores it."""
        return {"last_episodes": {name: values.cpu() for name, values in self.episodes.last.items()}}

    def load_rank_state(self, state: dict[str, Any]) -> None:
        self.episodes.last = {name: values.to(self.device) for name, values in state["last_episodes"].items()}


def check_one_rank(cfg: Mapping[str, Any]) -> None:
    if int(os.getenv("WORLD_SIZE", "1")) > 1:
        raise InputError(f"{cfg['algo']} cannot train on several ranks. Start it without torchrun.")


def assign_envs(num_envs: int, num_policies: int, env_types: torch.Tensor | None = None) -> torch.Tensor:
    """Return each environment's policy, shape ``[N]``: equal blocks, shuffled the same way in every run.

    Environment 0 is the leader's. The shuffle matters because simulators lay terrains out in ranges and hand out
    objects in rotation, so a regular split would give each policy a different task. With ``env_types`` ``[N]``, the
    policies' shares of each type differ by at most one environment.
    """
    order = torch.randperm(num_envs - 1, generator=torch.Generator().manual_seed(0)) + 1
    turns = torch.cat((order.new_zeros(1), order))
    if env_types is not None and num_policies > 1:
        turns = (env_types.cpu().unique(return_inverse=True)[1] * num_envs + turns).argsort().argsort()
    return (turns - turns[0]) % num_policies


def per_environment(name: str, values: Any, num_envs: int) -> torch.Tensor:
    """Return one of a step's results as ``[N]``. It may come as ``[N, 1]``."""
    if not isinstance(values, torch.Tensor) or values.numel() != num_envs:
        found = f"shape {list(values.shape)}" if isinstance(values, torch.Tensor) else f"a {type(values).__name__}"
        raise InputError(f"The environment's {name} must be a tensor of shape [{num_envs}], and not {found}.")
    return values.reshape(-1)


def task_rewards(rewards: torch.Tensor, extras: dict[str, Any]) -> torch.Tensor:
    """Return a step's rewards without ``extras["shaping"]``, the part that is only there to help the learner."""
    return rewards - extras["shaping"].to(rewards) if "shaping" in extras else rewards


class Episodes:
    """Remembers the return and the task's metrics of every environment's last whole episode.

    A policy's result is the mean over its environments. Each counts once, so short episodes do not dominate.
    A task supplies metrics as ``extras["episode_metrics"]``, a dict of ``[N]`` tensors read where an episode ends.
    An episode does not count if ``extras["is_scored"]``, also ``[N]``, is false at its end.
    """

    def __init__(self, policy_ids: torch.Tensor, num_policies: int) -> None:
        self._policy_ids = policy_ids
        self._num_policies = num_policies
        self._running_return = torch.zeros(len(policy_ids), device=policy_ids.device)
        self._running_length = torch.zeros_like(self._running_return)
        self._is_whole = torch.ones_like(policy_ids, dtype=torch.bool)
        self.last: dict[str, torch.Tensor] = {}
        """Each result's value in every environment's last whole episode, or NaN. Shape ``[N]``."""

    def restart(self, which: torch.Tensor, is_whole: torch.Tensor) -> None:
        """Forget the running episodes in the mask ``which``. Those that take their place count only if ``is_whole``."""
        self._running_return = self._running_return.masked_fill(which, 0.0)
        self._running_length = self._running_length.masked_fill(which, 0.0)
        self._is_whole = torch.where(which, is_whole, self._is_whole)

    def record(
        self, rewards: torch.Tensor, dones: torch.Tensor, extras: dict[str, Any]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Count one step. Return where a whole episode ended, and its fitness: ``extras["fitness"]`` or its return."""
        returns, lengths = self._running_return + task_rewards(rewards, extras), self._running_length + 1
        finished = dones & self._is_whole & extras.get("is_scored", True)
        for name, values in {"return": returns, LENGTH: lengths, **extras.get("episode_metrics", {})}.items():
            self.last[name] = torch.where(finished, values.to(returns).view(-1), self.last.get(name, torch.nan))
        self._running_return, self._running_length = returns.masked_fill(dones, 0.0), lengths.masked_fill(dones, 0.0)
        self._is_whole = self._is_whole | dones
        return finished, extras.get("fitness", returns).to(returns).view(-1)

    def policy_means(self) -> tuple[dict[str, torch.Tensor], float]:
        """Return each result's mean per policy over all ranks, and the share of the leader's environments behind it.

        A mean has the shape ``[M]``, is on the host, and is NaN until the policy has finished an episode.
        """
        zeros = self._running_return.new_zeros(3, self._num_policies)
        own = {}
        for name, last in self.last.items():
            known = last.isfinite()
            columns = torch.stack((torch.where(known, last, 0.0), known, torch.ones_like(last)))
            own[name] = zeros.index_add(1, self._policy_ids, columns).cpu()
        totals: dict[str, torch.Tensor] = {}
        for results in gathered(own):  # By name, because a rank may not have seen every metric yet.
            totals |= {name: totals.get(name, 0) + sums for name, sums in results.items()}
        _, finished, present = totals["return"][:, LEADER].tolist()
        return {name: sums / counts for name, (sums, counts, _) in totals.items()}, finished / present
