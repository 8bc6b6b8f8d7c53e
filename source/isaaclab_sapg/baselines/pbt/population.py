"""Independent PPO learners that share one simulator, with rsl_rl's interface of an algorithm."""

from __future__ import annotations

import contextlib
import copy
import io
import math
from dataclasses import asdict
from typing import Any

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict

from isaaclab_sapg import distributed
from isaaclab_sapg.ensemble.algorithm import Ensemble
from isaaclab_sapg.ensemble.config.assignments import not_assignable
from isaaclab_sapg.ensemble.config.classes import as_plain
from isaaclab_sapg.ensemble.config.convert import parse_train_cfg
from isaaclab_sapg.ensemble.env_hooks import terrain_types
from isaaclab_sapg.ensemble.interface import check_observations, per_environment
from isaaclab_sapg.ensemble.learner import ConfiguredLearner
from isaaclab_sapg.ensemble.state.fitting import check_same_policies
from isaaclab_sapg.ensemble.state.formats import EVERYTHING, POPULATION, learner_states, upgraded
from isaaclab_sapg.ensemble.storage.transitions import LEADER, deal_environments
from isaaclab_sapg.validation import InputError, NonFiniteError

from .rounds import Rounds
from .settings import check_applies_to_pbt, check_population_trains, learner_cfg, parse_pbt
from .shares import EnvShare, Shares

_MIN_COVERAGE = 0.9
"""To count as the best, a learner needs episodes from this share of its environments. The first are the shortest."""


class Population(ConfiguredLearner):
    """Learners keep their numbers. As policies, the best one and learner 0 change places."""

    is_ensemble = True

    def __init__(self, obs: TensorDict, env: VecEnv, cfg: dict[str, Any], device: str) -> None:
        self.train_cfg, self.cfg, self._given = parse_train_cfg(cfg), parse_pbt(cfg), cfg
        size = self.train_cfg.algorithm.num_policies
        self._owners = deal_environments(env.num_envs, size, terrain_types(env)).to(device)
        super().__init__(env, self._owners.clone(), size, device)
        check_observations(obs)
        self._shares = Shares(self._owners.cpu(), size, device)
        self.learners: list[Ensemble] = []
        for ids in self._shares.ids:
            ids = ids if len(ids) else ids.new_zeros(1)  # Any number of environments can load and play.
            with contextlib.redirect_stdout(io.StringIO()) if self.learners else contextlib.nullcontext():
                share: Any = EnvShare(env, ids)
                self.learners.append(Ensemble.construct_algorithm(obs.to(device)[ids], share, learner_cfg(cfg), device))
        self.obs_groups = self.learners[0].obs_groups
        self.rounds = Rounds(self.cfg, self.learners)
        self.best = 0
        """The learner that is policy 0."""
        self.rnd = self.learners[0].rnd
        self._fitness = torch.full((env.num_envs,), math.nan, device=device)
        """Of each environment's last whole episode with its learner's present weights."""
        self._is_built = True

    @classmethod
    def construct_algorithm(cls, obs: TensorDict, env: VecEnv, cfg: dict[str, Any], device: str) -> Population:
        return cls(obs, env, cfg, device)

    # One iteration

    def act(self, obs: TensorDict) -> torch.Tensor:
        if self.learners[0].storage.step == 0:
            self._begin_rollout()
        parts = zip(self.learners, self._shares.split(obs), strict=True)
        return self._shares.join([learner.act(own) for learner, own in parts])

    def process_env_step(self, obs: TensorDict, rewards: torch.Tensor, dones: torch.Tensor, extras: Any) -> None:
        size = len(self._owners)
        rewards, dones = per_environment("rewards", rewards, size).float(), per_environment("dones", dones, size).bool()
        finished, fitness = self._record_step(rewards, dones, extras)
        self._fitness = torch.where(finished & fitness.isfinite(), fitness, self._fitness)
        unlogged = {key: value for key, value in extras.items() if key not in ("log", "episode")}
        for learner, *step in zip(
            self.learners, *map(self._shares.split, (obs, rewards, dones, unlogged)), strict=True
        ):
            learner.process_env_step(*step)

    def compute_returns(self, obs: TensorDict) -> None:
        for index, own in enumerate(self._shares.split(obs)):
            try:
                self.learners[index].compute_returns(own)
            except NonFiniteError as error:
                raise NonFiniteError(f"Among the environments of learner {index}, counted from 0: {error}") from None

    def update(self) -> dict[str, float]:
        """Train every learner, and hold a round if it is time. Return the best learner's losses."""
        losses = [learner.update() for learner in self.learners]
        num_steps, iteration = self._given["num_steps_per_env"], self.iteration
        steps = (self.env_steps + len(self._owners) * num_steps * distributed.world_size()) // self.num_policies
        fitness, coverage = self._measure()
        if ranked := [index for index, share in enumerate(coverage) if share >= _MIN_COVERAGE]:
            self._promote(max(ranked, key=fitness.__getitem__))
        is_round = min(coverage) == 1 and self.rounds.is_due(steps)
        replaced = self.rounds.hold(fitness, steps, iteration) if is_round else []
        scalars: dict[str, Any] = {"PBT/best": self.best, "PBT/rounds": self.rounds.count}
        if is_round or iteration == 0:
            for index in range(self.num_policies):
                values = self.rounds.hyperparameters(index) | ({"fitness": fitness[index]} if is_round else {})
                scalars |= {f"PBT_{key}/{index:03d}": value for key, value in values.items()}
        self._finish_iteration(num_steps, scalars)
        for replacement in replaced:
            self._forget_episodes(self._owners == replacement.learner)
        return losses[self.best]

    def _measure(self) -> tuple[list[float], list[float]]:
        """Return each learner's fitness over all ranks, and the share of its environments behind that."""
        known = self._fitness.isfinite()
        columns = torch.stack((self._fitness.nan_to_num(0.0), known, torch.ones_like(known))).double()
        totals = distributed.summed(columns.new_zeros(3, self.num_policies).index_add(1, self._owners, columns))
        sums, counts, sizes = totals.cpu()
        return (sums / counts).tolist(), (counts / sizes).tolist()

    def _forget_episodes(self, which: torch.Tensor) -> None:
        """Those that a changed learner has finished or begun say nothing of it."""
        self._fitness = self._fitness.masked_fill(which, math.nan)
        self.episodes.restart(which, is_whole=torch.zeros_like(which))

    def _promote(self, best: int) -> None:
        self.best = best
        self.policy_ids.copy_(
            torch.where(self._owners == best, LEADER, torch.where(self._owners == 0, best, self._owners))
        )

    def _learner_of(self, policy_id: int) -> Ensemble:
        policy_id = self._checked_id(policy_id)
        return self.learners[{LEADER: self.best, self.best: 0}.get(policy_id, policy_id)]

    # Around the iterations

    def train_mode(self) -> None:
        check_population_trains(self._given, len(self._owners))
        for learner in self.learners:
            learner.train_mode()

    def eval_mode(self) -> None:
        for learner in self.learners:
            learner.eval_mode()

    def broadcast_parameters(self) -> None:
        for learner in self.learners:
            learner.broadcast_parameters()
        self.rounds.rng.setstate(distributed.gathered(self.rounds.rng.getstate())[0])

    def get_policy(self, policy_id: int = LEADER) -> Any:
        """Return one policy. It stays the same learner's, also when another becomes the best."""
        return self._learner_of(policy_id).get_policy()

    def use_env(self, env: VecEnv) -> None:
        super().use_env(env)
        for learner in self.learners:
            learner.context.env.use_env(env)

    def get_setting(self, name: str) -> Any:
        """Return the best learner's value."""
        return self.learners[self.best].get_setting(name)

    def set_setting(self, name: str, value: Any) -> None:
        """Give every learner this value."""
        check_applies_to_pbt([name])
        if value is None and name in (self.cfg.mutate or ()):
            raise InputError(f"alg.{name} cannot be None, because it mutates. Take it out of pbt.mutate.")
        for learner in self.learners:
            learner.set_setting(name, value)

    @property
    def optimizer(self) -> torch.optim.Optimizer:
        raise AttributeError("Each learner of pbt has its own optimiser. Use alg.learners[index].optimizer.")

    @optimizer.setter
    def optimizer(self, _: torch.optim.Optimizer) -> None:
        raise not_assignable("optimizer")

    @property
    def learning_rate(self) -> float:
        return self.learners[self.best].learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        for learner in self.learners:
            learner.learning_rate = rate

    @property
    def intrinsic_rewards(self) -> torch.Tensor:
        return self._shares.join([learner.intrinsic_rewards for learner in self.learners])

    @property
    def distributions(self) -> list[Any]:
        return [each for learner in self.learners for each in learner.distributions]

    # Checkpoints

    def save(self) -> dict[str, Any]:
        saved = [learner.save() for learner in self.learners]
        definition = self.train_cfg.as_dict() | {"obs_groups": as_plain(self.obs_groups), "pbt": asdict(self.cfg)}
        return {
            **saved[self.best],
            **self._save_progress(self.learners[0].actor.model),
            "ensemble_cfg": definition,
            # torch writes a tensor that appears twice only once.
            POPULATION: {"learners": saved, "best": self.best, "rounds": self.rounds.save()},
        }

    def load(self, loaded_dict: dict[str, Any], load_cfg: dict[str, bool] | None, strict: bool) -> bool:
        """Restore what ``load_cfg`` selects. A checkpoint of one policy becomes every learner, and has no counters."""
        checkpoint, wanted = upgraded(loaded_dict, "The checkpoint"), EVERYTHING if load_cfg is None else load_cfg
        if POPULATION in checkpoint:
            check_same_policies(checkpoint, self.train_cfg.algorithm)
            states = learner_states(checkpoint)
            self._promote(checkpoint[POPULATION]["best"])
        else:
            states, wanted = [checkpoint] * self.num_policies, wanted | {"iteration": False}
        if wanted.get("iteration"):  # First, so that a critic arrives at the reward scale that it was trained for.
            self.rounds.load(checkpoint[POPULATION]["rounds"])
        for learner, state in zip(self.learners, states, strict=True):
            learner.load(copy.deepcopy(state), wanted | {"curriculum": False}, strict)
        self._load_progress(checkpoint, wanted)
        return bool(wanted.get("iteration"))

    def save_as_stock(self, policy_id: int) -> dict[str, Any]:
        return self._learner_of(policy_id).save_as_stock(LEADER)

    def rank_state(self) -> dict[str, Any]:
        own = {"fitness": self._fitness.cpu(), "learners": [learner.rank_state() for learner in self.learners]}
        return super().rank_state() | own

    def load_rank_state(self, state: dict[str, Any]) -> None:
        super().load_rank_state(state)
        self._fitness = state["fitness"].to(self.device)
        for learner, own in zip(self.learners, state["learners"], strict=True):
            learner.load_rank_state(own)
