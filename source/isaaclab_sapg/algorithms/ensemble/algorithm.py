"""The algorithm class that rsl_rl's runners drive. PPO, SAPG, EPO, CPO and ECPO are settings of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from rsl_rl.env import VecEnv
from rsl_rl.modules import GaussianDistribution
from rsl_rl.storage import RolloutStorage
from rsl_rl.utils import resolve_obs_groups
from tensordict import TensorDict

from isaaclab_sapg.algorithms.checkpoint_checks import check_has, check_same_network, check_same_policies
from isaaclab_sapg.algorithms.env_checks import check_observations, warn_of_unread_groups
from isaaclab_sapg.algorithms.learner import ASSIGNED, EnvStep
from isaaclab_sapg.algorithms.model_cfg import EXTRA_MODEL_KEYS, ROLES, parse_model
from isaaclab_sapg.algorithms.ppo_cfg import on_policy_bytes
from isaaclab_sapg.algorithms.registry import BASELINE
from isaaclab_sapg.algorithms.report import LEADER, to_floats
from isaaclab_sapg.core import distributed
from isaaclab_sapg.core.allocation import out_of_memory_as
from isaaclab_sapg.core.classes import find_callable, find_class, is_rsl_rls
from isaaclab_sapg.core.env_hooks import TEACHER
from isaaclab_sapg.core.plain import as_plain
from isaaclab_sapg.core.validation import InputError

from .assignments import ASSIGNABLE, AssignableLearner, checked_setting
from .cfg import EnsembleCfg, check_rollout_size, from_ppo, idle_ensemble_settings, with_models
from .checkpoints import load_parts, load_stock, save_parts, save_stock
from .cpo import Coupling, Discriminator
from .diagnostics import Divergence, explained_variance, measure, noise_by_policy
from .epo import Evolution
from .extension import Context, Extension
from .extensions.imitation import Imitation
from .extensions.rnd import RndReward
from .extensions.symmetry import SymmetryLoss
from .models.actor_critic import ActorCritic, States
from .models.folding import PolicyCopies
from .models.value_units import scale_values
from .sapg import normalize_rows, ppo_rows
from .scouting import Scouting
from .storage import CPU_MICRO_BATCH_SIZE, EnsembleStorage, Rollout, Rows
from .trainer import MicroBatch, Trainer, compiled, make_minibatches


class Ensemble(AssignableLearner):
    """A population of policies that share one network and feed a leader, with the interface of rsl_rl's ``PPO``.

    An iteration is :meth:`act` and :meth:`process_env_step` for each step, :meth:`compute_returns`, and :meth:`update`.
    """

    Cfg = EnsembleCfg
    family = "sapg"
    extra_model_keys = EXTRA_MODEL_KEYS
    memory_advice = (
        "The learner ran out of memory. Set or lower algorithm.micro_batch_size, which leaves the update as it is."
        " If that is not enough, lower the number of environments, num_steps_per_env, algorithm.coupling.fraction or"
        " the networks' widths."
    )

    def __init__(self, obs: TensorDict, env: VecEnv, cfg: Mapping[str, Any], device: str) -> None:
        super().__init__(obs, env, cfg, device)
        config, compile_mode = self.config, self.config.get("torch_compile_mode")
        if self.cfg.micro_batch_size is None and torch.device(device).type == "cpu":
            self.cfg.micro_batch_size = CPU_MICRO_BATCH_SIZE
        self._initial_cfg = replace(self.cfg)  # A script may assign to self.cfg.

        roles = [*ROLES, "rnd_state"] if self.cfg.rnd_cfg else [*ROLES]
        self.obs_groups = config["obs_groups"] = resolve_obs_groups(obs, as_plain(config["obs_groups"]), roles)
        read = [group for role in roles for group in self.obs_groups[role]]
        check_observations(obs, read)
        if not self._runs_user_code():  # Only the groups that are read need to be stored.
            warn_of_unread_groups(obs, {role: self.obs_groups[role] for role in roles})
            obs = obs.select(*{*read, TEACHER} if self.cfg.imitation.weight else {*read}, strict=False)
        with out_of_memory_as("The networks do not fit into memory. Lower hidden_dims or rnn_hidden_dim."):
            self.network = ActorCritic(config, self.cfg, obs, env.num_actions).to(device)
        self.actor, self.critic = self.network.actor, self.network.critic
        self.trainer = Trainer(self.network, self.cfg, device, compile_mode)
        self.storage = EnsembleStorage(self.policy_ids_cpu, config["num_steps_per_env"], obs, env.num_actions, device)
        self.states: States = [model.initial_state(env.num_envs) for model in self.network.models]
        """The rollout's recurrent states. They are replaced, never written in place."""

        # Diagnostics draw from a stream of their own, so that they cannot change what is learned.
        self._rng, self._probe_rng = (torch.Generator().manual_seed(torch.initial_seed() ^ salt) for salt in (1, 2))
        self.context = Context(
            self.cfg, env, obs, self.obs_groups, self.policy_ids, self.network, self.trainer, self._rng, device
        )
        self.extensions: dict[str, Any] = build_extensions(self.context)
        self.evolution: Any = self.extensions.get("evolution")
        self.rnd = self.extensions["rnd"].rnd if self.cfg.rnd_cfg else None
        self.symmetry = self.extensions["symmetry"].cfg if self.cfg.symmetry_cfg else None

        self.rows: Rows
        self.minibatches: list[list[MicroBatch]] = []
        """Set by :meth:`compute_returns` for the next :meth:`update`."""
        self._sample = compiled(self.network.sample, compile_mode)
        self._policies = PolicyCopies(self.actor, obs, device)
        self._transition = RolloutStorage.Transition()
        self._rollout: Rollout
        self._divergence: Divergence
        self._is_built = True

    def _runs_user_code(self) -> bool:
        models = (parse_model(self.config, role).cls for role in ROLES if role in self.config)
        is_plain = type(self) is Ensemble and all(map(is_rsl_rls, models))
        return not is_plain or bool(self.cfg.symmetry_cfg or self.cfg.extensions)

    # One iteration

    def sample_actions(self, obs: TensorDict) -> torch.Tensor:
        """Sample every environment's action from its policy, in one forward pass."""
        if self.storage.step == 0:
            # Copied in the rollout's own grad mode, so that a compiled step meets one type of tensor from the start.
            self.storage.start_states = self.states = [None if x is None else x.clone() for x in self.states]
        step = self._transition
        step.observations = self.storage.add_observation(obs)
        step.actions, step.actions_log_prob, step.distribution_params, values, self.states = self._sample(
            step.observations, self.policy_ids, self.states
        )
        step.values = values[:, None]
        # A bad observation is reported when the rollout ends. Until then the environment must not be fed NaN.
        return step.actions.nan_to_num(0.0, 0.0, 0.0)

    def store(self, step: EnvStep) -> None:
        self._transition.rewards, self._transition.dones = step.rewards, step.dones
        self.storage.add_step(self._transition, step.extras.get("time_outs"))
        self.states = [None if state is None else state.masked_fill(step.dones[:, None], 0.0) for state in self.states]
        # Runners call this in inference mode, whose tensors could neither be trained on nor be loaded into.
        with torch.inference_mode(False), torch.no_grad():
            for extension in self.extensions.values():
                extension.on_step(step)

    def compute_returns(self, obs: TensorDict) -> None:
        """Turn the rollout, and the observation after it, into rows with their targets, and those into minibatches."""
        if self.storage.step != self.storage.num_transitions_per_env:
            raise InputError(
                f"The rollout has {self.storage.step} steps, and the storage was built for"
                f" {self.storage.num_transitions_per_env}. To change num_steps_per_env, build a new runner."
            )
        with out_of_memory_as(self.memory_advice), torch.inference_mode(False), torch.no_grad():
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
            self.minibatches = make_minibatches(rollout, self.rows, self.cfg, self._rng, self.trainer.is_compiled)

    def measure(self, rollout: Rollout) -> None:
        """Take the diagnostics of a fresh rollout."""
        self._divergence = measure(rollout, self.network, self.num_policies, self.iteration, self._probe_rng)

    def learn(self) -> dict[str, float]:
        """Minimise SAPG's loss, with the terms that the extensions add to it, on the minibatches."""
        try:
            terms = self.trainer.fit(self.minibatches)
        finally:
            self.trainer.release_rate()
        scalars: dict[str, Any] = {f"Policy/{name}": terms.pop(name) for name in ("clip_fraction", "gradient_norm")}
        self.check_finite([*terms.values(), *self.network.state_dict().values()])
        scalars |= self._divergence.scalars | {"Policy/explained_variance": explained_variance(self.rows)}
        if self.num_policies > 1 and isinstance(self.distributions[0], GaussianDistribution):
            self.report.details["noise"] = noise_by_policy(self._rollout, self.num_policies).tolist()
        with torch.no_grad():
            for extension in self.extensions.values():
                extension.after_update(self._rollout, self.iteration)
                scalars |= extension.log()
            # Last, so that everything above saw the observations as the policies did when they acted.
            for model in self.network.models:
                model.update_normalization(self.storage.observations.flatten(0, 1))
        self._policies.refresh()
        self.report.add(scalars)
        if self._divergence.kl_matrix is not None:
            self.report.add_kl_matrix(self._divergence.kl_matrix)
        if self.evolution and "Evolution/child" in scalars:
            self.report.births = self.evolution.lineage
        self.storage.clear()
        self.minibatches = []
        del self._rollout
        return to_floats(terms)

    # Around the iterations

    def parts(self) -> dict[str, Any]:
        others = {"critic": self.critic, "value_normalizer": self.network.value_normalizer}
        return {"actor": self.actor, **others, "optimizer": self.optimizer, **self.extensions}

    def train_mode(self) -> None:
        self.network.check_no_stray_attributes()
        self._policies.check_unchanged()
        super().train_mode()
        self.trainer.read_cfg()
        self.storage.clear()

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
        return {name: value for name, value in present.items() if value != getattr(self._initial_cfg, name)}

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

    def save_state(self) -> dict[str, Any]:
        self._policies.check_unchanged()
        births = self.evolution.lineage if self.evolution else []
        return {
            "generators": [rng.get_state() for rng in (self._rng, self._probe_rng)],
            "lineage": [(birth.iteration, birth.child, birth.parent_a, birth.parent_b) for birth in births],
            ASSIGNED: self.assigned_settings,
            **save_parts(self.context, self.extensions),
        }

    def load_state(self, checkpoint: dict[str, Any], wanted: dict[str, bool], strict: bool) -> None:
        """The one policy of a PPO or PBT checkpoint becomes every policy. The counters then stay as they are here."""
        self.check_can_load(self.config, checkpoint, [role for role in ROLES if strict and wanted.get(role)])
        check_has(checkpoint, wanted, ROLES)
        if from_one_policy := _starts_from_one_policy(self.config, checkpoint):
            wanted["iteration"] = False
        if wanted.get(ASSIGNED):  # What the script has assigned already is newer than the checkpoint.
            for name, value in (checkpoint.get(ASSIGNED, {}) | self.assigned_settings).items():
                self.set_setting(name, value)
        if checkpoint["family"] == BASELINE:
            load_stock(checkpoint, wanted, self.context, self.rnd)
        else:
            load_parts(checkpoint, wanted, strict, from_one_policy, self.context, self.extensions)
        if wanted.get("iteration"):
            for rng, state in zip((self._rng, self._probe_rng), checkpoint["generators"], strict=True):
                rng.set_state(state.cpu())
        self._policies.refresh()

    def save_as_stock(self, policy_id: int) -> dict[str, Any]:
        return save_stock(self._checked_id(policy_id), self.context, self.rnd)

    def rank_state(self) -> dict[str, Any]:
        is_eligible = self.evolution.is_eligible.cpu() if self.evolution else None
        return super().rank_state() | {"is_eligible": is_eligible, "policy_ids": self.storage.policy_ids_cpu.clone()}

    def load_rank_state(self, state: dict[str, Any]) -> None:
        super().load_rank_state(state)
        # Copied in place, because other objects share these three tensors.
        for table in (self.policy_ids, self.storage.policy_ids_cpu, self.storage.policy_ids[0]):
            table.copy_(state["policy_ids"])
        if self.evolution:
            self.evolution.is_eligible = state["is_eligible"].to(self.device)

    # Before a simulator starts

    @classmethod
    def adopt(cls, cfg: dict[str, Any], class_name: str) -> dict[str, Any]:
        """Keep all of PPO's settings, and a subclass that the config names."""
        present = find_callable("algorithm.class_name", cfg["algorithm"].get("class_name", "PPO"))
        if isinstance(present, type) and issubclass(present, cls):
            return cfg
        algorithm = cfg["algorithm"] if present is Ensemble else from_ppo(cfg["algorithm"], present)
        # rsl_rl 5.4's logger needs rnd_cfg. Its runner's check for NaN would wait for the device at every step.
        return cfg | {"algorithm": {"rnd_cfg": None, **algorithm, "class_name": class_name}, "check_for_nan": False}

    @classmethod
    def resolve(cls, cfg: Mapping[str, Any]) -> dict[str, Any]:
        return with_models(super().resolve(cfg))

    idle_settings = staticmethod(idle_ensemble_settings)
    check_can_train = staticmethod(check_rollout_size)

    @classmethod
    def check_can_load(cls, cfg: Mapping[str, Any], checkpoint: dict[str, Any], roles: Sequence[str] = ROLES) -> None:
        if checkpoint["family"] not in (cls.family, "pbt", BASELINE):
            raise InputError(f"{cfg['algo']} cannot start from a checkpoint of {checkpoint['algo']}.")
        if roles and not _starts_from_one_policy(cfg, checkpoint):
            check_same_policies(checkpoint, cfg)
        check_same_network(checkpoint, cfg, roles)

    @classmethod
    def memory_bytes(cls, cfg: Mapping[str, Any], num_envs: int, num_obs: int, num_actions: int, trains: bool) -> int:
        rows = num_envs * cfg["num_steps_per_env"] // cfg["algorithm"]["num_mini_batches"]
        most = cfg["algorithm"]["micro_batch_size"] or (CPU_MICRO_BATCH_SIZE if cfg["device"] == "cpu" else rows)
        return on_policy_bytes(cfg, num_envs, num_obs, num_actions, min(rows, most) if trains else 0)

    @classmethod
    def for_inference(cls, cfg: dict[str, Any]) -> dict[str, Any]:
        """The user's code for extensions and symmetry need not be installed where a policy is played."""
        return cfg | {"algorithm": cfg["algorithm"] | {"extensions": {}, "symmetry_cfg": None, "imitation": {}}}


def _starts_from_one_policy(cfg: Mapping[str, Any], checkpoint: dict[str, Any]) -> bool:
    """Whether the checkpoint has one policy without a latent, in another form than this config gives."""
    if checkpoint["family"] != Ensemble.family:
        return True
    saved, present = (
        [each["algorithm"][key] for key in ("num_policies", "latent_dim")] for each in (checkpoint["config"], cfg)
    )
    return saved == [1, 0] and saved != present


def build_extensions(context: Context) -> dict[str, Extension]:
    """Return them by name, in the order in which their hooks run: the built-in ones, then the user's."""
    cfg = context.cfg
    built_in: dict[str, tuple[type[Extension], object]] = {
        "coupling": (Coupling, cfg.coupling.beta or cfg.coupling.reverse_temperature),
        "discriminator": (Discriminator, cfg.discriminator.reward_scale),
        "rnd": (RndReward, cfg.rnd_cfg),
        "symmetry": (SymmetryLoss, cfg.symmetry_cfg),
        "imitation": (Imitation, cfg.imitation.weight),
        "scouting": (Scouting, cfg.scouting.strength),
        "evolution": (Evolution, cfg.evolution.num_replaced),
    }
    extensions = {name: cls(context) for name, (cls, is_on) in built_in.items() if is_on}
    for name, keys in cfg.extensions.items():
        cls = find_class(f"algorithm.extensions.{name}.class_name", keys["class_name"], Extension)
        extensions[name] = cls(context, **{key: value for key, value in keys.items() if key != "class_name"})
    for extension in extensions.values():
        extension.to(context.device)
    context.trainer.extensions = list(extensions.values())
    return extensions
