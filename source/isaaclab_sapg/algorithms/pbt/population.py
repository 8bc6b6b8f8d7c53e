"""Independent PPO learners that share one simulator, with rsl_rl's interface of an algorithm."""

from __future__ import annotations

import contextlib
import copy
import io
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict

from isaaclab_sapg.algorithms.checkpoint_checks import check_same_policies
from isaaclab_sapg.algorithms.ensemble.algorithm import Ensemble
from isaaclab_sapg.algorithms.ensemble.assignments import AssignableLearner, not_assignable
from isaaclab_sapg.algorithms.ensemble.cfg import EnsembleCfg, check_rollout_size, idle_ensemble_settings, with_models
from isaaclab_sapg.algorithms.learner import EnvStep
from isaaclab_sapg.algorithms.model_cfg import EXTRA_MODEL_KEYS
from isaaclab_sapg.algorithms.registry import ENSEMBLE_CLASS
from isaaclab_sapg.algorithms.report import LEADER
from isaaclab_sapg.core import distributed
from isaaclab_sapg.core.classes import find_callable
from isaaclab_sapg.core.env_hooks import reward_terms
from isaaclab_sapg.core.plain import as_plain
from isaaclab_sapg.core.trees import flattened, without
from isaaclab_sapg.core.validation import InputError, NonFiniteError, check_choice

from .cfg import ENSEMBLE_KEYS, PbtCfg, learner_cfg, parse_pbt
from .rounds import Rounds
from .shares import EnvShare, Shares

_SHARE_NOTHING = "on pbt, whose learners share nothing. Leave it out"

_MIN_COVERAGE = 0.9
"""To count as the best, a learner needs episodes from this share of its environments. The first are the shortest."""


class Population(AssignableLearner):
    """Population-based training. The best learner is policy 0, and learner 0 takes that one's number as a policy."""

    Cfg = EnsembleCfg
    family = "pbt"
    extra_sections = ("pbt",)
    extra_model_keys = EXTRA_MODEL_KEYS
    memory_advice = Ensemble.memory_advice

    def __init__(self, obs: TensorDict, env: VecEnv, cfg: Mapping[str, Any], device: str) -> None:
        super().__init__(obs, env, cfg, device)
        self._learner_ids = self.policy_ids.clone()
        self._shares = Shares(self.policy_ids_cpu, self.num_policies, device)
        self.learners: list[Ensemble] = []
        for ids in self._shares.ids:
            ids = ids if len(ids) else ids.new_zeros(1)  # Any number of environments can load and play.
            with contextlib.redirect_stdout(io.StringIO()) if self.learners else contextlib.nullcontext():
                share: Any = EnvShare(env, ids)
                self.learners.append(Ensemble(obs.to(device)[ids], share, learner_cfg(self.config), device))
        self.obs_groups = self.config["obs_groups"] = self.learners[0].obs_groups
        self.rounds = Rounds(PbtCfg(**self.config["pbt"]), self.learners)
        self.best = 0
        """The learner that is policy 0."""
        self.rnd = self.learners[0].rnd
        self._fitness = torch.full((env.num_envs,), math.nan, device=device)
        """Of each environment's last whole episode with its learner's present weights."""
        self._is_built = True

    # One iteration

    def sample_actions(self, obs: TensorDict) -> torch.Tensor:
        parts = zip(self.learners, self._shares.split(obs), strict=True)
        return self._shares.join([learner.act(own) for learner, own in parts])

    def store(self, step: EnvStep) -> None:
        self._fitness = torch.where(step.finished & step.fitness.isfinite(), step.fitness, self._fitness)
        unlogged = {key: value for key, value in step.extras.items() if key not in ("log", "episode")}
        shares = map(self._shares.split, (step.obs, self._mutated(step), step.dones, unlogged))
        for learner, *own in zip(self.learners, *shares, strict=True):
            learner.process_env_step(*own)

    def _mutated(self, step: EnvStep) -> torch.Tensor:
        """Return each environment's reward with its learner's weights of the reward terms."""
        if not (names := self.config["pbt"]["mutate_rewards"]):
            return step.rewards
        terms = reward_terms(self.env)
        if step.number == 0:
            if not terms:
                raise InputError("pbt.mutate_rewards needs a task that tells its reward terms. Leave it out.")
            for name in names:
                check_choice("pbt.mutate_rewards", name, terms)
            factors = torch.tensor([[own[name] for name in names] for own in self.rounds.reward_factors])
            self._reward_changes = factors.to(self.device)[self._learner_ids] - 1
        return step.rewards + (
            self._reward_changes * torch.stack([terms[name] for name in names], 1).to(self.device)
        ).sum(1)

    def compute_returns(self, obs: TensorDict) -> None:
        for index, own in enumerate(self._shares.split(obs)):
            try:
                self.learners[index].compute_returns(own)
            except NonFiniteError as error:
                raise NonFiniteError(f"Among the environments of learner {index}, counted from 0: {error}") from None

    def learn(self) -> dict[str, float]:
        """Train every learner, and hold a round if it is time. Return the best learner's losses."""
        losses = [learner.update() for learner in self.learners]
        iteration, steps = self.iteration, int(self.report.scalars["Ensemble/env_steps"]) // self.num_policies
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
        own = self.learners[self.best].report.scalars
        self.report.add(scalars | {tag: value for tag, value in own.items() if tag.startswith("Policy/")})
        for replacement in replaced:
            self._forget_episodes(self._learner_ids == replacement.learner)
        return losses[self.best]

    def _measure(self) -> tuple[list[float], list[float]]:
        """Return each learner's fitness over all ranks, and the share of its environments behind that."""
        known = self._fitness.isfinite()
        columns = torch.stack((self._fitness.nan_to_num(0.0), known, torch.ones_like(known))).double()
        totals = distributed.summed(columns.new_zeros(3, self.num_policies).index_add(1, self._learner_ids, columns))
        sums, counts, sizes = totals.cpu()
        return (sums / counts).tolist(), (counts / sizes).tolist()

    def _forget_episodes(self, which: torch.Tensor) -> None:
        """Drop the finished and running episodes of these environments, whose learner has just changed."""
        self._fitness = self._fitness.masked_fill(which, math.nan)
        self.episodes.restart(which, is_whole=torch.zeros_like(which))

    def _promote(self, best: int) -> None:
        self.best = best
        self.policy_ids.copy_(
            torch.where(self._learner_ids == best, LEADER, torch.where(self._learner_ids == 0, best, self._learner_ids))
        )

    def _learner_of(self, policy_id: int) -> Ensemble:
        policy_id = self._checked_id(policy_id)
        return self.learners[{LEADER: self.best, self.best: 0}.get(policy_id, policy_id)]

    # Around the iterations

    def parts(self) -> dict[str, Any]:
        return {"actor": self.learners[self.best].actor}

    def train_mode(self) -> None:
        super().train_mode()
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
        if name in ENSEMBLE_KEYS:
            raise InputError(f"algorithm.{name} has no effect {_SHARE_NOTHING}.")
        if value is None and name in self.config["pbt"]["mutate"]:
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

    def save_state(self) -> dict[str, Any]:
        """The top level has the best learner's weights. torch writes a tensor that appears twice only once."""
        saved = [learner.save() for learner in self.learners]
        return self.learners[self.best].save_state() | {
            "lineage": [(iteration, learner, source, source) for iteration, learner, source in self.rounds.lineage],
            "population": {"learners": saved, "best": self.best, "rounds": self.rounds.save()},
        }

    def load_state(self, checkpoint: dict[str, Any], wanted: dict[str, bool], strict: bool) -> None:
        """A checkpoint of one policy becomes every learner, and its counters do not apply."""
        if checkpoint["family"] == self.family:
            check_same_policies(checkpoint, self.config)
            states = checkpoint["population"]["learners"]
            self._promote(checkpoint["population"]["best"])
        else:
            states, wanted["iteration"] = [checkpoint] * self.num_policies, False
        if wanted.get("iteration"):  # First, so that a critic arrives at the reward scale that it was trained for.
            self.rounds.load(checkpoint["population"]["rounds"])
        for learner, state in zip(self.learners, states, strict=True):
            learner.load(copy.deepcopy(state), wanted | {"curriculum": False}, strict)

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

    # Before a simulator starts

    @classmethod
    def adopt(cls, cfg: dict[str, Any], class_name: str) -> dict[str, Any]:
        cfg = Ensemble.adopt(cfg, ENSEMBLE_CLASS)
        if (present := find_callable("algorithm.class_name", cfg["algorithm"]["class_name"])) is not Ensemble:
            raise InputError(f"pbt's learners are plain PPO, and this config is for {as_plain(present)}. Use another.")
        return cfg | {"algorithm": without(cfg["algorithm"], ENSEMBLE_KEYS[:-1]) | {"class_name": class_name}}

    @classmethod
    def resolve(cls, cfg: Mapping[str, Any]) -> dict[str, Any]:
        resolved = super().resolve(cfg)
        for key, value in flattened(resolved["algorithm"]).items():
            if value and key in ("latent_dim", "scouting.strength", "coupling.beta", "evolution.num_replaced"):
                raise InputError(f"algorithm.{key} has no effect {_SHARE_NOTHING}.")
        resolved = with_models(resolved)
        return resolved | {"pbt": asdict(parse_pbt(resolved))}

    @classmethod
    def idle_settings(cls, cfg: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
        return {tuple(f"algorithm.{key}" for key in ENSEMBLE_KEYS): _SHARE_NOTHING, **idle_ensemble_settings(cfg)}

    @classmethod
    def check_can_train(cls, cfg: Mapping[str, Any], num_envs: int) -> None:
        check_rollout_size(cfg, num_envs)
        size = cfg["algorithm"]["num_policies"]
        try:
            check_rollout_size(learner_cfg(cfg), num_envs // size)
        except InputError as error:
            raise InputError(f"Each of the {size} learners has {num_envs // size} environments. {error}") from None

    @classmethod
    def check_can_load(cls, cfg: Mapping[str, Any], checkpoint: dict[str, Any]) -> None:
        if checkpoint["family"] == cls.family:
            check_same_policies(checkpoint, cfg)
        Ensemble.check_can_load(learner_cfg(cfg), checkpoint)

    @classmethod
    def memory_bytes(cls, cfg: Mapping[str, Any], num_envs: int, num_obs: int, num_actions: int, trains: bool) -> int:
        size = cfg["algorithm"]["num_policies"]  # The learners train in turn.
        one, idle = (Ensemble.memory_bytes(cfg, num_envs // size, num_obs, num_actions, now) for now in (trains, False))
        return one + (size - 1) * idle

    for_inference = Ensemble.for_inference
