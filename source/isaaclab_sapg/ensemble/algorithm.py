"""The algorithm class that rsl_rl's runners drive. PPO, SAPG, EPO, CPO and ECPO are settings of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch
from rsl_rl.env import VecEnv
from rsl_rl.storage import RolloutStorage
from rsl_rl.utils import resolve_obs_groups
from tensordict import TensorDict

from isaaclab_sapg import distributed
from isaaclab_sapg.allocation import explaining_lack_of_memory
from isaaclab_sapg.validation import InputError

from .config.assignments import ASSIGNABLE, checked_setting
from .config.classes import as_plain
from .config.convert import parse_train_cfg
from .config.settings import check_trainable
from .env_hooks import TEACHER, terrain_types
from .extensions.assembly import build_extensions
from .extensions.protocol import Context, EnvStep
from .interface import check_groups_exist, check_observations, per_environment, warn_of_unread_groups
from .learner import ConfiguredLearner, to_floats
from .metrics import divergence
from .models.actor_critic import ActorCritic, States
from .models.folding import Policies
from .models.value_units import scale_values
from .state import saving, stock
from .state.fitting import ROLES, check_has, check_same_network, check_same_policies
from .state.formats import ASSIGNED, EVERYTHING, is_ensembles, must_spread, upgraded
from .state.storable import storable
from .storage.pieces import CPU_MICRO_BATCH_SIZE, naming_the_remedy
from .storage.rollout import Rollout
from .storage.rows import Rows
from .storage.transitions import LEADER, EnsembleStorage, deal_environments
from .update.compilation import compiled
from .update.minibatches import Piece, make_steps
from .update.relabelling import normalize_rows, ppo_rows
from .update.trainer import Trainer


class Ensemble(ConfiguredLearner):
    """A population of policies that share one network and feed a leader, with the interface of rsl_rl's ``PPO``.

    An iteration is :meth:`act` and :meth:`process_env_step` for each step, :meth:`compute_returns`, and :meth:`update`.
    """

    is_ensemble = True

    def __init__(self, obs: TensorDict, env: VecEnv, cfg: dict[str, Any], device: str) -> None:
        self.train_cfg = parse_train_cfg(cfg)
        self.configured = self.train_cfg.algorithm
        if self.configured.micro_batch_size is None and torch.device(device).type == "cpu":
            self.configured = replace(self.configured, micro_batch_size=CPU_MICRO_BATCH_SIZE)
        self.cfg = replace(self.configured)
        """The settings in force. A script may assign to them. ``configured`` stays as the config has them."""
        owners = deal_environments(env.num_envs, self.cfg.num_policies, terrain_types(env))
        super().__init__(env, owners, self.cfg.num_policies, device)

        roles = ["actor", "critic"] + ["rnd_state"] * bool(self.cfg.rnd_cfg)
        check_observations(obs)
        check_groups_exist(obs, cfg.get("obs_groups") or {})
        self.obs_groups = resolve_obs_groups(obs, as_plain(cfg.get("obs_groups") or {}), roles)
        check_observations(obs, [group for role in roles for group in self.obs_groups[role]])
        if self.train_cfg.reads_only_its_groups:
            warn_of_unread_groups(obs, {role: self.obs_groups[role] for role in roles})
            read = {group for role in roles for group in self.obs_groups[role]}
            obs = obs.select(*read, *[TEACHER] * bool(self.cfg.imitation.weight), strict=False)
        with explaining_lack_of_memory("The networks do not fit into memory. Lower hidden_dims or rnn_hidden_dim."):
            self.network = ActorCritic(self.train_cfg, obs, self.obs_groups, env.num_actions).to(device)
        self.actor, self.critic = self.network.actor, self.network.critic
        self.trainer = Trainer(self.network, self.cfg, device, cfg.get("torch_compile_mode"))
        self.storage = EnsembleStorage(owners, cfg["num_steps_per_env"], obs, env.num_actions, device)
        self.states: States = [model.initial_state(env.num_envs) for model in self.network.models]
        """The rollout's recurrent states. They are replaced, never written in place."""

        # Diagnostics draw from a stream of their own, so that they cannot change what is learned.
        self._rng, self._probe_rng = (torch.Generator().manual_seed(torch.initial_seed() ^ salt) for salt in (1, 2))
        self.context = Context(
            self.cfg, env, obs, self.obs_groups, self.policy_ids, self.network, self.trainer, self._rng, device
        )
        self.extensions: dict[str, Any] = build_extensions(self.context)
        self.evolution, self.discriminator = (self.extensions.get(name) for name in ("evolution", "discriminator"))
        self.rnd = self.extensions["rnd"].rnd if self.cfg.rnd_cfg else None
        self.symmetry = self.extensions["symmetry"].cfg if self.cfg.symmetry_cfg else None

        self.rows: Rows
        self.steps: list[list[Piece]] = []
        """Set by :meth:`compute_returns` for the next :meth:`update`."""
        self._sample = compiled(self.network.sample, cfg.get("torch_compile_mode"))
        self._policies = Policies(self.actor, obs, device)
        self._transition = RolloutStorage.Transition()
        self._rollout: Rollout
        self._divergence: divergence.Divergence
        self._is_built = True

    @classmethod
    @naming_the_remedy()
    def construct_algorithm(cls, obs: TensorDict, env: VecEnv, cfg: dict[str, Any], device: str) -> Ensemble:
        """Build the algorithm, as rsl_rl's runners ask for it."""
        return cls(obs, env, cfg, device)

    # One iteration

    @naming_the_remedy()
    @torch.no_grad()
    def act(self, obs: TensorDict) -> torch.Tensor:
        """Sample every environment's action from its policy, in one forward pass."""
        if self.storage.step == 0:
            self._begin_rollout()
            # Copied in the rollout's own grad mode, so that a compiled step meets one kind of tensor from the start.
            self.storage.start_states = self.states = [None if x is None else x.clone() for x in self.states]
        step = self._transition
        step.observations = self.storage.add_observation(obs)
        step.actions, step.actions_log_prob, step.distribution_params, values, self.states = self._sample(
            step.observations, self.policy_ids, self.states
        )
        step.values = values[:, None]
        # A bad observation is reported when the rollout ends. Until then the environment must not be fed NaN.
        return step.actions.nan_to_num(0.0, 0.0, 0.0)

    @naming_the_remedy()
    @torch.no_grad()
    def process_env_step(self, obs: TensorDict, rewards: torch.Tensor, dones: torch.Tensor, extras: Any) -> None:
        """Store the step's outcome."""
        size = self.storage.num_envs
        rewards, dones = per_environment("rewards", rewards, size).float(), per_environment("dones", dones, size).bool()
        step = EnvStep(self.storage.step, obs, rewards, dones, extras, *self._record_step(rewards, dones, extras))
        self._transition.rewards, self._transition.dones = rewards, dones
        self.storage.add_step(self._transition, extras.get("time_outs"))
        self.states = [None if state is None else state.masked_fill(dones[:, None], 0.0) for state in self.states]
        # Runners call this in inference mode, whose tensors could neither be trained on nor be loaded into.
        with torch.inference_mode(False), torch.no_grad():
            for extension in self.extensions.values():
                extension.on_step(step)

    @naming_the_remedy()
    def compute_returns(self, obs: TensorDict) -> None:
        """Turn the rollout, and the observation after it, into minibatches."""
        if self.storage.step != self.storage.num_transitions_per_env:
            raise InputError(
                f"The rollout has {self.storage.step} steps, and the storage was built for"
                f" {self.storage.num_transitions_per_env}. To change num_steps_per_env, build a new runner."
            )
        with torch.inference_mode(False), torch.no_grad():
            network, last_obs = self.network, self.storage.add_observation(obs)
            self.storage.check_finite()
            self._rollout = rollout = Rollout(self.storage, self.cfg.reward_scale)
            self.measure(rollout)
            for extension in self.extensions.values():
                extension.on_rewards(rollout)
            last_values = network.next_values(last_obs, self.policy_ids, self.states)
            values = torch.cat((self.storage.values.squeeze(-1), last_values[None]))
            rows = ppo_rows(rollout, network, values, self.cfg, self._rng)
            for extension in self.extensions.values():
                rows = extension.on_rows(rollout, rows)
            self.rows = normalize_rows(rows, network, self.cfg)
            self.steps = make_steps(rollout, self.rows, self.cfg, self._rng, loop=self.trainer.is_compiled)

    def measure(self, rollout: Rollout) -> None:
        """Take the diagnostics of a fresh rollout."""
        self._divergence = divergence.measure(rollout, self.network, self.num_policies, self.iteration, self._probe_rng)

    @naming_the_remedy()
    def update(self) -> dict[str, float]:
        """Train on the minibatches. Return the mean loss terms."""
        optimizers = (extension.optimizer for extension in self.extensions.values())
        self.trainer.other_optimizers = [optimizer for optimizer in optimizers if optimizer is not None]
        try:
            terms = self.trainer.fit(self.steps)
        finally:
            self.trainer.release_rate()
        self._check_update([*terms.values(), *self.network.state_dict().values()])
        scalars: dict[str, Any] = dict(self._divergence.scalars)
        with torch.no_grad():
            for extension in self.extensions.values():
                extension.after_update(self._rollout, self.iteration)
                scalars |= extension.log()
            # Last, so that everything above saw the observations as the policies did when they acted.
            for model in self.network.models:
                model.update_normalization(self.storage.observations.flatten(0, 1))
        self._policies.refresh()
        self._finish_iteration(self.storage.step, scalars, self._divergence.kl_matrix)
        self.storage.clear()
        self.steps = []
        del self._rollout
        return to_floats(terms)

    # Around the iterations

    def train_mode(self) -> None:
        """Prepare for training. Any number of environments can play, so too few are refused only here."""
        storage = self.storage
        check_trainable(self.cfg, storage.num_envs, storage.num_transitions_per_env, self.train_cfg.is_recurrent)
        self.network.check_no_stray_attributes()
        self._policies.check_unchanged()
        self.trainer.read_cfg()
        for module in (self.network, *self.extensions.values()):
            module.train()
        storage.clear()

    def eval_mode(self) -> None:
        """Freeze the normalisers."""
        for module in (self.network, *self.extensions.values()):
            module.eval()

    def broadcast_parameters(self) -> None:
        """Give every rank rank 0's networks, and its random streams, so that all draw the same follower and child."""
        sizes = distributed.gathered(self.storage.num_envs)
        if len(set(sizes)) > 1:
            raise InputError(f"Every rank needs the same number of environments, not {sizes}.")
        for module in (self.network, *self.extensions.values()):
            distributed.copy_from_first(module)
        for rng in (self._rng, self._probe_rng):
            rng.set_state(distributed.gathered(rng.get_state())[0])

    def get_policy(self, policy_id: int = LEADER) -> Any:
        """Return one policy as a model of the actor's class. It has a fresh recurrent state, and follows training."""
        return self._policies.get(self._checked_id(policy_id))

    def get_setting(self, name: str) -> Any:
        return getattr(self.cfg, name)

    def set_setting(self, name: str, value: Any) -> None:
        if name == "reward_scale":  # The critic goes on predicting the same returns.
            scale_values(self.network, value / self.cfg.reward_scale, self.context.obs)
        setattr(self.cfg, name, value)
        self.trainer.read_cfg()

    @property
    def assigned_settings(self) -> dict[str, Any]:
        """The settings that now differ from the config."""
        present = {name: getattr(self.cfg, name) for name in ASSIGNABLE}
        return {name: value for name, value in present.items() if value != getattr(self.configured, name)}

    @property
    def optimizer(self) -> torch.optim.Optimizer:
        return self.trainer.optimizer

    @optimizer.setter
    def optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        self.trainer.optimizer = optimizer

    @property
    def learning_rate(self) -> float:
        return self.trainer.learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self.trainer.learning_rate = checked_setting("learning_rate", rate)

    @property
    def intrinsic_rewards(self) -> torch.Tensor:
        return self.extensions["rnd"].rewards[-1]

    @property
    def distributions(self) -> list[Any]:
        return [self.actor.model.distribution]

    # Checkpoints

    def save(self) -> dict[str, Any]:
        """Return the checkpoint: tensors and plain values only."""
        self._policies.check_unchanged()
        return {
            **self._save_progress(self.actor.model, rng=[rng.get_state() for rng in (self._rng, self._probe_rng)]),
            "ensemble_cfg": self._definition(),
            ASSIGNED: self.assigned_settings,
            **storable(saving.save(self.context, self.extensions)),
        }

    def load(self, loaded_dict: dict[str, Any], load_cfg: dict[str, bool] | None, strict: bool) -> bool:
        """Restore what rsl_rl's ``load_cfg`` selects, or everything. Return whether the iteration is restored.

        The one policy of a PPO or PBT checkpoint becomes every policy. The counters then stay as they are here.
        """
        checkpoint, wanted = upgraded(loaded_dict, "The checkpoint"), EVERYTHING if load_cfg is None else load_cfg
        spread = not is_ensembles(checkpoint) or must_spread(checkpoint, self.cfg)
        wanted = wanted | {"iteration": False} if spread else wanted
        check_has(checkpoint, wanted, ROLES)
        if strict and (roles := [role for role in ROLES if wanted.get(role)]):
            if not spread:
                check_same_policies(checkpoint, self.cfg)
            check_same_network(checkpoint, self._definition(), roles)
        if wanted.get(ASSIGNED):  # What the script has assigned already is newer than the checkpoint.
            for name, value in (checkpoint.get(ASSIGNED, {}) | self.assigned_settings).items():
                self.set_setting(name, value)
        if is_ensembles(checkpoint):
            saving.load(checkpoint, wanted, strict, spread, self.train_cfg, self.context, self.extensions)
        else:
            stock.load(checkpoint, wanted, self.context, self.rnd)
        self._load_progress(checkpoint, wanted)
        if wanted.get("iteration"):
            for rng, state in zip((self._rng, self._probe_rng), checkpoint["progress"]["rng"], strict=True):
                rng.set_state(state.cpu())
        self._policies.refresh()
        return bool(wanted.get("iteration"))

    def _definition(self) -> dict[str, Any]:
        return self.train_cfg.as_dict() | {"obs_groups": as_plain(self.obs_groups)}

    def save_as_stock(self, policy_id: int) -> dict[str, Any]:
        """Return one policy and its value function as a checkpoint of rsl_rl's own PPO."""
        return stock.save(self._checked_id(policy_id), self.train_cfg, self.context, self.rnd)

    def rank_state(self) -> dict[str, Any]:
        is_eligible = self.evolution.is_eligible.cpu() if self.evolution else None
        return super().rank_state() | {"is_eligible": is_eligible, "owners": self.storage.owners.clone()}

    def load_rank_state(self, state: dict[str, Any]) -> None:
        super().load_rank_state(state)
        # Version 0.1 saved none, and dealt without regard to kinds. Every part holds one of these three tensors.
        owners = state.get("owners", deal_environments(self.storage.num_envs, self.num_policies))
        for table in (self.policy_ids, self.storage.owners, self.storage.policy_ids[0]):
            table.copy_(owners)
        if self.evolution:
            self.evolution.is_eligible = state["is_eligible"].to(self.device)
