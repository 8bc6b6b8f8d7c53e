"""The off-policy learner. SAC, PQL and FlashSAC are settings of it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import torch
from rsl_rl.env import VecEnv
from rsl_rl.modules import EmpiricalNormalization
from rsl_rl.utils import resolve_obs_groups
from tensordict import TensorDict
from torch import nn

from isaaclab_sapg.algorithms.env_checks import warn_of_unread_groups
from isaaclab_sapg.algorithms.learner import EnvStep, Learner, check_one_rank
from isaaclab_sapg.algorithms.model_cfg import ROLES
from isaaclab_sapg.algorithms.report import LEADER, to_floats
from isaaclab_sapg.core.allocation import capacity, out_of_memory_as
from isaaclab_sapg.core.env_hooks import action_clip, ask_for_final_obs, task_of, terminations
from isaaclab_sapg.core.schema import Positive, as_type
from isaaclab_sapg.core.trees import without
from isaaclab_sapg.core.validation import InputError, NonFiniteError

from .cfg import NetworkCfg, OffPolicyCfg, idle_off_policy_settings, resolve_networks
from .networks import Actor, Critics, joined
from .replay import Batch, Inputs, ReplayBuffer
from .trainer import Trainer


class Statistics(nn.Module):
    """What the learner has seen so far: its steps and updates, and the spread of discounted returns."""

    largest_return: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.returns = EmpiricalNormalization(1, eps=0)
        self.register_buffer("largest_return", torch.zeros(()))
        self.steps = self.updates = 0

    def get_extra_state(self) -> list[int]:
        return [self.steps, self.updates]

    def set_extra_state(self, state: list[int]) -> None:
        self.steps, self.updates = state


class OffPolicy(Learner):
    """Collects ``num_steps_per_env`` steps into a replay buffer, and then makes that many steps' updates."""

    Cfg = OffPolicyCfg
    family = "sac"
    extra_model_keys = tuple(field.name for field in fields(NetworkCfg))
    memory_advice = "The learner does not fit into memory. Lower algorithm.replay_size, or algorithm.batch_size."

    def __init__(self, obs: TensorDict, env: VecEnv, cfg: Mapping[str, Any], device: str) -> None:
        super().__init__(obs, env, cfg, device)
        groups = self.config["obs_groups"] = resolve_obs_groups(obs, self.config["obs_groups"], list(ROLES))
        warn_of_unread_groups(obs, groups)
        if images := [name for role in ROLES for name in groups[role] if obs[name].dim() != 2]:
            raise InputError(f"{self.config['algo']} reads only vectors, and the group '{images[0]}' is none.")
        self._groups = [groups["actor"]] if groups["actor"] == groups["critic"] else [groups["actor"], groups["critic"]]
        self._obs_dims = [joined(obs, names).shape[1] for names in self._groups]
        actor, critic = (NetworkCfg(**self.config[role]) for role in ROLES)
        bounds, is_gaussian = _action_bounds(env, self.config), self.cfg.policy == "gaussian"
        self.actor = Actor(groups["actor"], self._obs_dims[0], bounds, actor, is_gaussian).to(device).eval()
        critics = Critics(self._obs_dims[-1], env.num_actions, critic, self.cfg.num_atoms, self.cfg.value_range)
        self.critics = critics.to(device).eval()
        is_residual = {"actor": actor.residual, "critic": critic.residual}
        self.trainer = Trainer(self.actor, self.critics, self.cfg, is_residual, device)
        self.statistics = Statistics().to(device)
        self._replay: ReplayBuffer | None = None

        def zeros(*shape: int) -> torch.Tensor:
            return torch.zeros(env.num_envs, *shape, device=device)

        self._per_env = {"noise": zeros(env.num_actions), "noise_steps_left": zeros(), "return": zeros()}
        self._stds = torch.linspace(self.cfg.noise.min_std, self.cfg.noise.max_std, env.num_envs, device=device)[
            :, None
        ]
        chances = torch.arange(1, self.cfg.held_noise_steps + 1, device=device) ** -2.0
        self._hold_thresholds = chances.cumsum(0)[:-1] / chances.sum()
        self._is_built = True

    def __setattr__(self, name: str, value: Any) -> None:
        if "_is_built" in vars(self) and name in vars(self.cfg) and name != "learning_rate":
            raise InputError(f"alg.{name} cannot be assigned. Build a new runner, and load() a checkpoint into it.")
        super().__setattr__(name, value)

    @property
    def replay(self) -> ReplayBuffer:
        """It is allocated on first use, because playing needs none."""
        if self._replay is None:
            num_envs, num_actions = len(self.policy_ids), self.actor.num_actions
            steps = self.cfg.replay_size // num_envs
            size = steps * num_envs * ReplayBuffer.bytes_per_transition(self._obs_dims, num_actions)
            if size > (limit := capacity(self.device)):  # A CPU would grant it, and kill the run once it has filled.
                raise InputError(
                    f"The replay buffer needs {size / 1e9:,.1f} GB, and {self.device} has {limit / 1e9:,.1f} GB for"
                    " this process. Lower algorithm.replay_size."
                )
            with out_of_memory_as(self.memory_advice), torch.inference_mode(False):
                self._replay = ReplayBuffer(steps, num_envs, self._obs_dims, num_actions, self.device)
        return self._replay

    def parts(self) -> dict[str, Any]:
        trainer = self.trainer
        modules = {"actor": self.actor, "critic": self.critics, "temperature": trainer.temperature}
        optimizers = {
            "critic_optimizer": trainer.critic_optimizer,
            "temperature_optimizer": trainer.temperature_optimizer,
        }
        return {**modules, "statistics": self.statistics, "optimizer": trainer.actor_optimizer, **optimizers}

    # One iteration

    def sample_actions(self, obs: TensorDict) -> torch.Tensor:
        inputs = self._inputs(obs)
        if self._step == 0:
            self.replay.end_broken_episodes(inputs)
        # A bad observation is reported when the rollout ends. Until then the environment must not be fed NaN.
        actions = self.explore(inputs[0]).nan_to_num(0.0)
        self.replay.add_action(inputs, actions)
        return self.actor.to_bounds(actions)

    def explore(self, obs: torch.Tensor) -> torch.Tensor:
        """Return noisy actions in [-1, 1]."""
        noise, steps_left = self._per_env["noise"], self._per_env["noise_steps_left"]
        if self.statistics.steps + self._step < self.cfg.warmup_steps:
            return 2 * torch.rand_like(noise) - 1
        is_due = steps_left <= 0
        noise.copy_(torch.where(is_due[:, None], torch.randn_like(noise), noise))
        further_steps = torch.bucketize(torch.rand_like(steps_left), self._hold_thresholds)
        steps_left.copy_(torch.where(is_due, further_steps, steps_left - 1))
        if self.actor.is_gaussian:
            return self.actor.sample(obs, noise)[0]
        self.actor.output_std.fill_((self.cfg.noise.min_std + self.cfg.noise.max_std) / 2)
        return (self.actor.sample(obs)[0] + self._stds * noise).clamp(-1, 1)

    def store(self, step: EnvStep) -> None:
        """A time-out bootstraps from the episode's true last observation, and never from the next episode's first."""
        terminated = terminations(self.env, step.dones, step.extras)
        next_obs, is_known = self._inputs(step.obs), ~step.dones
        if (final := step.extras.get("final_obs")) is not None:
            pairs = zip(self._inputs(final), next_obs, strict=True)
            actor_obs, critic_obs = (torch.where(step.dones[:, None], last.to(other), other) for last, other in pairs)
            next_obs, is_known = (actor_obs, critic_obs), torch.ones_like(is_known)
        self.replay.add_outcome(next_obs, step.rewards, step.dones, terminated, is_known)

    def learn(self) -> dict[str, float]:
        self._see_rollout()
        self.trainer.set_rate(self.learning_rate)
        self.statistics.steps += self._step
        sums: dict[str, list[torch.Tensor]] = defaultdict(list)
        for terms in self.gradient_steps():
            for name, term in terms.items():
                sums[name].append(term)
        return to_floats({name: torch.stack(terms).mean() for name, terms in sums.items()})

    def gradient_steps(self) -> Iterable[dict[str, torch.Tensor]]:
        """Make this iteration's updates, and yield the loss terms of each."""
        for _ in range(math.ceil(self.cfg.updates_per_step * self._step) if self.is_warm else 0):
            batch = self.sample_batch()
            if self.statistics.updates % self.cfg.actor_interval == 0:
                yield self.trainer.actor_step(batch)
            yield self.trainer.critic_step(batch)
            self.statistics.updates += 1

    @property
    def is_warm(self) -> bool:
        return self.replay.count >= self.cfg.warmup_steps

    def sample_batch(self) -> Batch:
        batch, scale = self.replay.sample(self.cfg.batch_size, self.cfg.n_steps, self.cfg.gamma), self.cfg.reward_scale
        if self.cfg.reward_normalization:
            spread = self.statistics.returns.std.squeeze()
            scale = 1 / torch.maximum(spread, self.statistics.largest_return / self.cfg.value_range).clamp(min=1e-8)
        return batch._replace(returns=scale * batch.returns)

    @torch.no_grad()
    def _see_rollout(self) -> None:
        """Check the new transitions, and add them to the statistics of observations and returns."""
        replay, steps = self.replay, self.replay.newest(self._step)
        tables = {"an observation": [*replay.obs, *replay.next_obs], "the reward": [replay.rewards]}
        for name, group in tables.items():
            for table in group:
                if not (is_finite := table[steps].reshape(len(steps), replay.num_envs, -1).isfinite()).all():
                    raise NonFiniteError(
                        f"Environment {(~is_finite).nonzero()[0, 1]} returned NaN or infinity in {name}. Make the"
                        " environment reset when its simulation diverges."
                    )
        for model, table in ((self.actor, replay.obs[0]), (self.critics, replay.obs[-1])):
            if isinstance(model.obs_normalizer, EmpiricalNormalization):
                model.obs_normalizer.train().update(table[steps].flatten(0, 1))
        running, statistics = self._per_env["return"], self.statistics
        for rewards, ended in zip(replay.rewards[steps], replay.ended[steps], strict=True):
            statistics.returns.update(running.mul_(self.cfg.gamma).add_(rewards)[:, None])
            torch.maximum(statistics.largest_return, running.abs().max(), out=statistics.largest_return)
            running.masked_fill_(ended, 0.0)

    def _inputs(self, obs: Any) -> Inputs:
        inputs = [joined(obs, names) for names in self._groups]
        return inputs[0], inputs[-1]

    # Around the iterations

    def train_mode(self) -> None:
        self.check_can_train(self.config, len(self.policy_ids))
        self._step = 0
        ask_for_final_obs(self.env)
        _ = self.replay  # A buffer that cannot fit is refused before the first step.

    def eval_mode(self) -> None:
        """The networks are in this mode already."""

    def get_policy(self, policy_id: int = LEADER) -> Actor:
        self._checked_id(policy_id)
        return self.actor

    @property
    def learning_rate(self) -> float:
        first, final = self.cfg.learning_rate, self.cfg.final_learning_rate or self.cfg.learning_rate
        return (
            final + (first - final) * (1 + math.cos(math.pi * min(self.statistics.steps / self.cfg.decay_steps, 1))) / 2
        )

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self.cfg.learning_rate = as_type("alg.learning_rate", rate, Positive)

    def rank_state(self) -> dict[str, Any]:
        return super().rank_state() | {"per_env": {name: x.to("cpu", copy=True) for name, x in self._per_env.items()}}

    def load_rank_state(self, state: dict[str, Any]) -> None:
        super().load_rank_state(state)
        for name, values in state["per_env"].items():
            self._per_env[name].copy_(values)

    # Before a simulator starts

    @classmethod
    def adopt(cls, cfg: dict[str, Any], class_name: str) -> dict[str, Any]:
        """PPO's networks and rates do not carry over. The task's discount and reward scale do."""
        if cfg["algorithm"].get("class_name") == class_name:
            return cfg
        kept = {key: cfg["algorithm"][key] for key in ("gamma", "reward_scale") if key in cfg["algorithm"]}
        return without(cfg, ROLES) | {"algorithm": kept | {"class_name": class_name}, "check_for_nan": False}

    @classmethod
    def resolve(cls, cfg: Mapping[str, Any]) -> dict[str, Any]:
        return resolve_networks(super().resolve(cfg))

    idle_settings = staticmethod(idle_off_policy_settings)

    @classmethod
    def check_can_train(cls, cfg: Mapping[str, Any], num_envs: int) -> None:
        check_one_rank(cfg)
        algorithm = cfg["algorithm"]
        if algorithm["replay_size"] < (least := num_envs * max(cfg["num_steps_per_env"], algorithm["n_steps"])):
            raise InputError(f"algorithm.replay_size must hold an iteration's {least:,} transitions. Raise it.")

    @classmethod
    def memory_bytes(cls, cfg: Mapping[str, Any], num_envs: int, num_obs: int, num_actions: int, trains: bool) -> int:
        return (
            cfg["algorithm"]["replay_size"] * ReplayBuffer.bytes_per_transition([num_obs], num_actions) if trains else 0
        )


def _action_bounds(env: VecEnv, cfg: Mapping[str, Any]) -> torch.Tensor:
    """Return the lowest and the highest action ``[2, A]``: the task's clip, or else its action space's."""
    clip, space = action_clip(env, cfg), getattr(task_of(env), "single_action_space", None)
    limits = [getattr(space, "low", -math.inf), getattr(space, "high", math.inf)] if clip is None else [-clip, clip]
    bounds = torch.stack([torch.as_tensor(x, dtype=torch.float32).flatten().expand(env.num_actions) for x in limits])
    if not bounds.isfinite().all():
        raise InputError(
            f"{cfg['algo']} needs bounded actions, and this task's have no bounds. Set clip_actions, as with"
            " agent.clip_actions=1.0."
        )
    return bounds
