"""The algorithm class that rsl_rl's runners drive. PPO, SAPG, EPO, CPO and ECPO are settings of it."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import torch
from rsl_rl.env import VecEnv
from rsl_rl.storage import RolloutStorage
from rsl_rl.utils import resolve_obs_groups
from tensordict import TensorDict

from isaaclab_sapg import distributed
from isaaclab_sapg.ensemble.config.convert import parse_train_cfg
from isaaclab_sapg.ensemble.config.settings import check_trainable
from isaaclab_sapg.ensemble.extensions.discriminator import Discriminator
from isaaclab_sapg.ensemble.extensions.evolution import Evolution
from isaaclab_sapg.ensemble.metrics.episodes import Episodes
from isaaclab_sapg.ensemble.metrics.report import Report
from isaaclab_sapg.ensemble.models.actor_critic import ActorCritic, States
from isaaclab_sapg.ensemble.models.folding import Policy
from isaaclab_sapg.ensemble.storage.pieces import CPU_MICRO_BATCH_SIZE, naming_the_remedy
from isaaclab_sapg.ensemble.storage.rollout import Rollout
from isaaclab_sapg.ensemble.storage.rows import Rows, build_rows, normalize_rows, own_targets
from isaaclab_sapg.ensemble.storage.transitions import LEADER, EnsembleStorage, deal_environments
from isaaclab_sapg.ensemble.update.compilation import compiled
from isaaclab_sapg.ensemble.update.minibatches import Step, make_steps
from isaaclab_sapg.ensemble.update.trainer import Trainer
from isaaclab_sapg.runner.surroundings import curriculum_state, load_curriculum_state, task_name
from isaaclab_sapg.runs.checkpoints import FORMAT_VERSION, check_fits, check_format, check_same_network
from isaaclab_sapg.validation import InputError, NonFiniteError, as_type, check_range

from .metrics import divergence as diagnostics


class Ensemble:
    """A population of policies that share one network and feed a leader, with the interface of rsl_rl's ``PPO``."""

    def __init__(self, obs: TensorDict, env: VecEnv, cfg: dict[str, Any], device: str) -> None:
        self.train_cfg = parse_train_cfg(cfg)
        self.cfg = self.train_cfg.algorithm
        if self.cfg.micro_batch_size is None and torch.device(device).type == "cpu":
            self.cfg = replace(self.cfg, micro_batch_size=CPU_MICRO_BATCH_SIZE)
        self.device = device
        self.obs_groups = resolve_obs_groups(obs, dict(cfg.get("obs_groups") or {}), ["actor", "critic"])
        self.network = ActorCritic(self.train_cfg, obs, self.obs_groups, env.num_actions).to(device)
        self.actor, self.critic = self.network.actor, self.network.critic
        self.trainer = Trainer(self.network, self.cfg, device, cfg.get("torch_compile_mode"))
        self._sample = compiled(self.network.sample, cfg.get("torch_compile_mode"))
        self.optimizer = self.trainer.optimizer

        num_policies = self.cfg.num_policies
        self._owners = deal_environments(env.num_envs, num_policies)
        self.policy_ids = self._owners.to(device)
        """Which policy drives each environment. Shape ``[N]``."""
        self._used_groups = list(dict.fromkeys(group for model in self.network.models for group in model.obs_groups))
        used_obs = obs.select(*self._used_groups)
        self.storage = EnsembleStorage(self._owners, cfg["num_steps_per_env"], used_obs, env.num_actions, device)
        self.states: States = [model.initial_state(env.num_envs) for model in self.network.models]
        """The rollout's recurrent states. They are replaced, never written in place."""

        self.episodes = Episodes(self.policy_ids, num_policies)
        self.evolution = self.discriminator = None
        if self.cfg.evolution.num_replaced:
            self.evolution = Evolution(self.cfg.evolution, self.policy_ids, num_policies)
        if self.cfg.discriminator.reward_scale:
            self.discriminator = Discriminator(self.cfg, self.actor.obs_dim + env.num_actions, device)
        # Diagnostics draw from a stream of their own, so that they cannot change what is learned.
        self._rng, self._probe_rng = (torch.Generator().manual_seed(torch.initial_seed() ^ salt) for salt in (1, 2))

        self.iteration = 0
        """How many iterations are complete."""
        self.env_steps = 0
        self.report = Report()
        """On the last complete iteration."""
        self.rows: Rows
        self.steps: list[Step] = []
        """Set by :meth:`compute_returns` for the next :meth:`update`."""
        self._env = env
        self._transition = RolloutStorage.Transition()
        self._rollout: Rollout
        self._measured: dict[str, torch.Tensor] = {}
        self._kl_matrix: torch.Tensor | None = None
        self._runner_log: dict[str, Any] = {}
        self._started = False

    @staticmethod
    @naming_the_remedy()
    def construct_algorithm(obs: TensorDict, env: VecEnv, cfg: dict[str, Any], device: str) -> Ensemble:
        """Build the algorithm, as rsl_rl's runners ask for it."""
        return Ensemble(obs, env, cfg, device)

    @property
    def learning_rate(self) -> float:
        return self.trainer.rate.item()

    @naming_the_remedy()
    @torch.no_grad()
    def act(self, obs: TensorDict) -> torch.Tensor:
        """Sample every environment's action from its policy, in one forward pass."""
        if self.storage.step == 0:
            self._begin_rollout()
        # The environment may reuse its buffers.
        groups = {name: obs[name].clone(memory_format=torch.contiguous_format) for name in self._used_groups}
        noise = torch.randn_like(self.storage.actions[0])
        actions, log_probs, (mean, std, values), self.states = self._sample(groups, self.policy_ids, self.states, noise)
        transition = self._transition
        transition.observations = TensorDict(groups, obs.batch_size)
        transition.actions, transition.actions_log_prob = actions, log_probs
        transition.values, transition.distribution_params = values[:, None], (mean, std)
        # A bad observation is reported when the rollout ends. Until then the environment must not be fed NaN.
        return actions.nan_to_num(0.0, 0.0, 0.0)

    @naming_the_remedy()
    @torch.no_grad()
    def process_env_step(
        self, obs: TensorDict, rewards: torch.Tensor, dones: torch.Tensor, extras: dict[str, Any]
    ) -> None:
        """Store the step's outcome."""
        rewards, dones = rewards.view(-1), dones.view(-1).bool()
        self._transition.rewards, self._transition.dones = rewards, dones
        self.storage.add_step(self._transition, extras.get("time_outs"))
        self.states = [None if state is None else state.masked_fill(dones[:, None], 0.0) for state in self.states]
        finished, fitness = self.episodes.record(rewards, dones, extras)
        if self.evolution:
            self.evolution.record(dones, finished, fitness)
        # rsl_rl's logger holds on to this dict until after the update, which adds the ensemble's tags to it.
        self._runner_log = extras["episode"] if "episode" in extras else extras.setdefault("log", {})

    @naming_the_remedy()
    def compute_returns(self, obs: TensorDict) -> None:
        """Turn the rollout, and the observation after it, into minibatches."""
        # Runners call this in inference mode, whose tensors could not be used for training.
        with torch.inference_mode(False), torch.no_grad():
            self.storage.check_finite(obs)
            network = self.network
            self._rollout = rollout = Rollout(self.storage, network, obs)
            last_value = network.to_returns(network.step(obs, self.policy_ids, self.states)[0].value)
            values = torch.cat((self.storage.values.squeeze(-1), last_value[None]))
            self.measure(rollout)
            bonus = self._discriminator_reward(rollout)
            rows = build_rows(
                rollout, network, self._owners, own_targets(rollout, values, bonus, self.cfg), self.cfg, self._rng
            )
            self.rows = normalize_rows(rows, network, self.cfg)
            self.steps = make_steps(rollout, self.rows, self.cfg, self._rng, loop=self.trainer.is_compiled)

    @naming_the_remedy()
    def update(self) -> dict[str, float]:
        """Train on the minibatches, then evolve. Return the mean loss terms."""
        terms = self.trainer.fit(self.steps)
        if self.discriminator:
            self.discriminator.fit(self._rollout, self._rng)
        self._check_update(terms)
        for model in self.network.models:
            model.update_normalization(self.storage.observations)
        births = self.evolution.step(self.iteration, self.trainer, self._rng) if self.evolution else []
        self.iteration += 1
        self.env_steps += self.storage.num_envs * self.storage.step * distributed.world_size()
        self.storage.clear()
        self.steps = []
        del self._rollout

        measured = {tag: distributed.averaged(value) for tag, value in self._measured.items()}
        self.report = report = Report({"Ensemble/env_steps": self.env_steps, **_to_floats(measured)})
        report.add_results(*self.episodes.policy_means())
        report.add_births(births)
        if self.evolution:
            report.scalars["Ensemble/generation"] = self.evolution.generation
        if self._kl_matrix is not None:
            report.add_kl_matrix(self._kl_matrix)
        self._runner_log.update(report.scalars)
        return _to_floats(terms)

    def train_mode(self) -> None:
        """Prepare for training. Any number of environments can play, so too few are refused only here."""
        check_trainable(
            self.cfg, self.storage.num_envs, self.storage.num_transitions_per_env, self.train_cfg.is_recurrent
        )
        self.network.train()
        self.storage.clear()

    def broadcast_parameters(self) -> None:
        """Give every rank rank 0's networks, and its random streams, so that all draw the same follower and child."""
        sizes = distributed.gathered(self.storage.num_envs)
        if len(set(sizes)) > 1:
            raise InputError(f"Every rank needs the same number of environments, not {sizes}.")
        distributed.copy_from_first(self.network)
        if self.discriminator:
            distributed.copy_from_first(self.discriminator.model)
        for rng in (self._rng, self._probe_rng):
            rng.set_state(distributed.gathered(rng.get_state())[0])

    def eval_mode(self) -> None:
        """Freeze the normalisers."""
        self.network.eval()

    def get_policy(self, policy_id: int = LEADER) -> Policy:
        """Return one policy, the leader by default, with a fresh recurrent state."""
        policy_id = as_type("policy_id", policy_id, int)
        check_range("policy_id", policy_id, least=0, most=self.cfg.num_policies - 1)
        return Policy(self.actor, policy_id)

    def save(self) -> dict[str, Any]:
        """Return the checkpoint: tensors and plain values only."""
        algorithm, actor, critic = self.train_cfg
        definition = {"algorithm": asdict(algorithm), "actor": asdict(actor), "obs_groups": self.obs_groups}
        return {
            "format_version": FORMAT_VERSION,
            "ensemble_cfg": definition | ({"critic": asdict(critic)} if critic else {}),
            "task": task_name(self._env),
            "num_observations": self.actor.obs_dim,
            "num_actions": self.actor.output_dim,
            "actor_state_dict": self.actor.state_dict(),
            "critic_state_dict": self.critic.state_dict(),
            "optimizer_state_dict": self.optimizer.state_dict(),
            **{f"{name}_state_dict": part.state_dict() for name, part in self._optional_parts().items()},
            "progress": {
                "iteration": self.iteration,
                "env_steps": self.env_steps,
                "rng": [rng.get_state() for rng in (self._rng, self._probe_rng)],
            },
            "curriculum": curriculum_state(self._env),
        }

    def load(self, loaded_dict: dict[str, Any], load_cfg: dict[str, bool] | None, strict: bool) -> bool:
        """Restore what rsl_rl's ``load_cfg`` selects, or everything. Return whether the iteration is restored."""
        check_format(loaded_dict, "The checkpoint")
        wanted = dict.fromkeys(("actor", "critic", "optimizer", "iteration"), True) if load_cfg is None else load_cfg
        models = {name: model for name, model in (("actor", self.actor), ("critic", self.critic)) if wanted.get(name)}
        if strict:
            if len(models) == 2:
                check_same_network(loaded_dict, self.train_cfg)
            for name, model in models.items():
                check_fits(loaded_dict[f"{name}_state_dict"], model, name)
            if self.discriminator and wanted.get("critic") and "discriminator_state_dict" in loaded_dict:
                check_fits(loaded_dict["discriminator_state_dict"]["model"], self.discriminator.model, "discriminator")
        for name, model in models.items():
            model.load_state_dict(loaded_dict[f"{name}_state_dict"], strict=strict)
        if wanted.get("optimizer") and loaded_dict["ensemble_cfg"]["algorithm"]["optimizer"] == self.cfg.optimizer:
            self.trainer.load_state_dict(loaded_dict["optimizer_state_dict"])
        for name, part in self._optional_parts().items():
            if wanted.get("iteration" if name == "evolution" else "critic") and f"{name}_state_dict" in loaded_dict:
                part.load_state_dict(loaded_dict[f"{name}_state_dict"])
        if wanted.get("iteration"):
            progress = loaded_dict["progress"]
            self.iteration, self.env_steps = progress["iteration"], progress["env_steps"]
            for rng, state in zip((self._rng, self._probe_rng), progress["rng"], strict=True):
                rng.set_state(state.cpu())
        load_curriculum_state(self._env, loaded_dict["curriculum"])
        return bool(wanted.get("iteration"))

    def _optional_parts(self) -> dict[str, Any]:
        parts = {
            "value_normalizer": self.network.value_normalizer,
            "discriminator": self.discriminator,
            "evolution": self.evolution,
        }
        return {name: part for name, part in parts.items() if part is not None}

    def _begin_rollout(self) -> None:
        # Copied in the rollout's own grad mode, so that a compiled step meets one kind of tensor from the start.
        self.storage.start_states = self.states = [None if state is None else state.clone() for state in self.states]
        for tag in self.report.scalars:  # An environment may reuse its log dict.
            self._runner_log.pop(tag, None)
        if not self._started and hasattr(self._env, "episode_length_buf"):
            self.episodes.skip_running(self._env.episode_length_buf.to(self.device) > 0)
        self._started = True

    def measure(self, rollout: Rollout) -> None:
        """Take the diagnostics of a fresh rollout."""
        self._measured, self._kl_matrix = {}, None
        num_policies = self.cfg.num_policies
        if num_policies > 1:
            ratios = diagnostics.measure_ratios(rollout, self.network, self._owners, self._probe_rng)
            self._measured |= {f"Ensemble/{name}": value for name, value in ratios.items()}
            if self.iteration % diagnostics.kl_interval(rollout.num_envs, num_policies) == 0:
                self._kl_matrix = diagnostics.measure_kl(rollout, self.network, num_policies, self._probe_rng)

    def _discriminator_reward(self, rollout: Rollout) -> torch.Tensor | float:
        if self.discriminator is None:
            return 0.0
        bonus, quality = self.discriminator.score(rollout)
        self._measured |= {f"Ensemble/discriminator_{name}": value for name, value in quality.items()}
        return bonus

    def _check_update(self, terms: dict[str, torch.Tensor]) -> None:
        tensors = [*terms.values(), *self.network.state_dict().values()]
        if not torch.stack([tensor.isfinite().all() for tensor in tensors]).all():
            raise NonFiniteError(
                f"The update of iteration {self.iteration} made the loss or weights NaN or infinite. Nothing was saved."
                " Lower algorithm.learning_rate or algorithm.reward_scale, or turn obs_normalization on."
            )


def _to_floats(values: dict[str, torch.Tensor]) -> dict[str, float]:
    return dict(zip(values, torch.stack(list(values.values())).tolist(), strict=True)) if values else {}
