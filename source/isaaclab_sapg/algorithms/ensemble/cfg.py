"""An ensemble's keys under ``cfg["algorithm"]``, each with its default and its range, and the checks between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Annotated, Any, Literal

from pydantic import Field
from rsl_rl.algorithms import PPO
from rsl_rl.extensions import RandomNetworkDistillation, Symmetry
from torch import nn

from isaaclab_sapg.algorithms.legacy_keys import check_legacy_keys
from isaaclab_sapg.algorithms.model_cfg import ROLES, parse_model
from isaaclab_sapg.algorithms.ppo_cfg import PpoCfg
from isaaclab_sapg.core.classes import check_keywords, find_callable, find_class
from isaaclab_sapg.core.plain import as_plain
from isaaclab_sapg.core.schema import Count, Fraction, NonNegative, Positive, Switch, Whole, as_type
from isaaclab_sapg.core.trees import flattened, without
from isaaclab_sapg.core.validation import InputError, check_choice, check_range

COMPILE_MODES = ("default", "max-autotune-no-cudagraphs", "reduce-overhead", "max-autotune")
"""The last two use CUDA graphs."""

_TAKEN_NAMES = (
    *("actor", "critic", "optimizer", "iteration", "curriculum", "value_normalizer"),
    *("coupling", "discriminator", "evolution", "imitation", "rnd", "scouting", "symmetry"),
)
"""An extension's name is also its key in a checkpoint and in ``load_cfg``."""


@dataclass
class AggregationCfg:
    """How the leader learns from the followers' experience."""

    weight: NonNegative = 1.0
    """λ, the weight of a relabelled row against an on-policy row. 0 turns aggregation off."""
    clip: Literal["fixed", "centered"] = "fixed"
    """Whether the ratio is clipped around 1, or around μ, its value before the update."""
    source: Literal["one", "all"] = "one"
    """Whether the rows come from one random follower, or are drawn from all."""


@dataclass
class CouplingCfg:
    """CPO's pull of the followers towards the leader."""

    beta: NonNegative = 0.0
    """β, the weight of the forward-KL term. 0 turns it off."""
    temperature: Positive = 0.2
    """λ_f. Lower values imitate only the leader's better actions, and more strongly."""
    reverse_temperature: NonNegative = 0.0
    """λ_r, the weight of the reverse-KL term. 0 turns it off."""
    fraction: Annotated[Positive, Field(le=1)] = 1.0
    """The share of the coupling rows that is drawn. They are weighted up to match."""


@dataclass
class DiscriminatorCfg:
    """CPO's reward for followers that can be told apart."""

    reward_scale: NonNegative = 0.0
    """λ_adv, in units of the scaled reward. 0 turns the discriminator off."""
    hidden_dims: Annotated[list[Count], Field(min_length=1)] = field(default_factory=lambda: [256, 128, 64])


@dataclass
class EvolutionCfg:
    """EPO's genetic step on the followers' latents."""

    num_replaced: Whole = 0
    """How many of the worst followers a generation replaces. 0 turns evolution off."""
    spread: NonNegative = 0.3
    """γ_e. A generation needs a fitness range above this times the absolute median."""
    warmup: Whole = 500
    """Iterations before the first generation."""
    interval: Count = 50
    """Fewest iterations over which fitness is measured, and so between generations."""
    min_episodes: Count = 10
    """Whole episodes that every follower needs before any is ranked."""
    crossover: Literal["average", "uniform", "fitness_weighted"] = "average"
    mutation_std: NonNegative = 0.1
    """σ of the noise added to a child's latent, in units of ``latent_init_std``."""


@dataclass
class ScoutingCfg:
    """Followers that seek new states while the leader makes no progress."""

    strength: Fraction = 0.0
    """The share of novelty in the last follower's advantages. The first has half of it. 0 turns scouting off."""
    stall: Positive = 0.2
    """Scouting fades out as the last quarter of the run comes to hold this share of all that the leader has gained."""


@dataclass
class ImitationCfg:
    """Learning from the actions in the observation group ``teacher``, beside the reward."""

    weight: NonNegative = 0.0
    """Of the squared distance from the teacher's action, at the start. 0 turns imitation off."""
    iterations: Count = 300
    """The weight falls to zero over this many, along a parabola."""


@dataclass
class EnsembleCfg(PpoCfg):
    """The settings of :class:`Ensemble`: those of rsl_rl's PPO with their defaults, and these."""

    schedule: Literal["adaptive", "adaptive_epoch", "fixed"] = "adaptive"  # type: ignore[assignment]
    """``adaptive`` is rsl_rl's rule. ``adaptive_epoch`` is the papers': once an epoch, against the epoch before."""
    reward_scale: Positive = 1.0
    """Multiplies rewards for learning. Reported returns stay unscaled."""
    value_normalization: Switch = False
    """Whether the critic predicts standardised returns."""
    bounds_loss_coef: NonNegative = 0.0
    """Weight of the penalty on action means beyond ±1.1."""
    micro_batch_size: Count | None = None
    """About the most rows that pass through the network at once. By default all on a GPU, and 4096 on a CPU."""
    value_target: Literal["gae", "n_step"] = "gae"
    """The critic's on-policy target: the GAE return or the 3-step return. Advantages always use GAE."""
    advantage_shift: Literal["all", "relabelled", "nothing"] = "all"
    """Which off-policy rows have their advantages shifted to the on-policy rows' mean. The papers shift none."""

    num_policies: Count = 6
    """M, the leader included."""
    latent_dim: Whole = 32
    latent_init_std: Positive = 1.0
    """The latents' scale at the start. With less than the papers' 1, the policies start more alike."""
    pool_std_gradients: Switch = False
    """Whether each policy's action noise learns from all rows, and not only from its own as in the papers' code."""
    entropy_scale: NonNegative = 0.0
    """s. Follower j adds s/2 * j/(M - 1) to ``entropy_coef``."""
    shared_trunk: Switch = False
    """Whether the value is a second head on the actor. The critic's model config is then unused."""
    shared_modules: list[str] = field(default_factory=list)
    """The names of modules of the actor, such as encoders, that the critic uses in place of its own."""
    aggregation: AggregationCfg = field(default_factory=AggregationCfg)
    coupling: CouplingCfg = field(default_factory=CouplingCfg)
    discriminator: DiscriminatorCfg = field(default_factory=DiscriminatorCfg)
    evolution: EvolutionCfg = field(default_factory=EvolutionCfg)
    scouting: ScoutingCfg = field(default_factory=ScoutingCfg)
    imitation: ImitationCfg = field(default_factory=ImitationCfg)
    extensions: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The user's own, by a name of their choice. Each has a ``class_name`` and that class's keywords."""


def with_models(cfg: dict[str, Any]) -> dict[str, Any]:
    """Return a config whose ``algorithm`` is resolved already, with its models resolved and everything checked."""
    algorithm = as_type("algorithm", cfg["algorithm"], EnsembleCfg)
    check_legacy_keys(cfg)
    _check_consistent(algorithm)
    _check_extensions(algorithm)
    if cfg["algo"] == "ppo" and algorithm.num_policies != 1:
        raise InputError(f"ppo has one policy, not algorithm.num_policies={algorithm.num_policies}. Use sapg.")
    if cfg.get("torch_compile_mode") is not None:
        check_choice("torch_compile_mode", cfg["torch_compile_mode"], COMPILE_MODES)
    if algorithm.shared_trunk:
        check_same_observations(cfg["obs_groups"])
        cfg = without(cfg, ["critic"])
    cfg = cfg | {role: parse_model(cfg, role).as_dict() for role in ROLES[: 1 if algorithm.shared_trunk else 2]}
    if algorithm.symmetry_cfg and is_recurrent(cfg):
        raise InputError("As in rsl_rl, algorithm.symmetry_cfg needs models that are not recurrent. Turn it off.")
    return cfg


def is_recurrent(cfg: Mapping[str, Any]) -> bool:
    return any(parse_model(cfg, role).is_recurrent for role in ROLES if role in cfg)


def idle_ensemble_settings(cfg: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
    """Return the beginnings of the keys that the other settings leave without effect, and why."""
    values = flattened(cfg["algorithm"])
    idle: dict[tuple[str, ...], str] = {("check_for_nan",): "on an ensemble, which always checks, once an iteration"}

    def add(applies: Any, reason: str, *keys: str) -> None:
        if applies:
            idle[tuple(f"algorithm.{key}" for key in keys)] = reason

    for switch, advice in _SWITCHES.items():
        group = f"{switch.partition('.')[0]}."
        others = [
            key for key in values if key.startswith(group) and key not in (switch, "coupling.reverse_temperature")
        ]
        add(values[switch] == 0, f"while algorithm.{switch} is 0. Set that too{advice}", *others)
    for_several = ("aggregation.", "advantage_shift", "entropy_scale", "pool_std_gradients")
    add(values["num_policies"] == 1, "with one policy", *for_several)
    add(values["latent_dim"] == 0, "without latents", "latent_init_std")
    add(values["schedule"] == "fixed", "with schedule=fixed", "desired_kl")
    if values["shared_trunk"]:
        keys = ("critic.", "algorithm.shared_modules", "algorithm.share_cnn_encoders")
        idle[keys] = "with a shared trunk. Set algorithm.shared_trunk=false"
    return idle


_SWITCHES = {
    "evolution.num_replaced": ", or use epo or ecpo",
    "coupling.beta": ", or use cpo or ecpo",
    **dict.fromkeys(("aggregation.weight", "discriminator.reward_scale", "scouting.strength", "imitation.weight"), ""),
}
"""The settings that turn the rest of their group off when they are 0."""


def _check_consistent(cfg: EnsembleCfg) -> None:
    for key in ("coupling.beta", "coupling.reverse_temperature", "discriminator.reward_scale"):
        if cfg.num_policies == 1 and attrgetter(key)(cfg) > 0:
            raise InputError(f"algorithm.{key} acts on followers, and num_policies=1 has none. Raise num_policies.")
    if cfg.scouting.strength and cfg.num_policies > 1 and cfg.latent_dim == 0:
        raise InputError("Scouts differ from the leader by their latents. Set algorithm.latent_dim to at least 1.")
    if replaced := cfg.evolution.num_replaced:
        if cfg.num_policies < replaced + 3:
            raise InputError(
                f"Evolution needs a leader, two parents and {replaced} to replace: set algorithm.num_policies to at"
                f" least {replaced + 3}, not {cfg.num_policies}."
            )
        if cfg.latent_dim == 0:
            raise InputError("Evolution works on latents, and algorithm.latent_dim is 0. Set it to at least 1.")


def _check_extensions(cfg: EnsembleCfg) -> None:
    if cfg.rnd_cfg:
        supplied = ("num_states", "obs_groups", "device")
        check_keywords("algorithm.rnd_cfg", RandomNetworkDistillation, cfg.rnd_cfg, supplied)
        # rsl_rl scales the weight by the control step, and fails without one.
        check_range("algorithm.rnd_cfg.weight", cfg.rnd_cfg.get("weight"))
    if cfg.symmetry_cfg:
        check_keywords("algorithm.symmetry_cfg", Symmetry, cfg.symmetry_cfg, ("env",))
        find_callable("algorithm.symmetry_cfg.data_augmentation_func", cfg.symmetry_cfg["data_augmentation_func"])
    for name, keys in cfg.extensions.items():
        prefix = f"algorithm.extensions.{name}"
        if name in _TAKEN_NAMES or name.endswith("_optimizer"):
            raise InputError(f"{prefix}: the learner uses that name itself. Choose another.")
        cls = find_class(f"{prefix}.class_name", keys.get("class_name"), nn.Module)
        check_keywords(prefix, cls, keys.keys() - {"class_name"}, ("context",))


def check_rollout_size(cfg: Mapping[str, Any], num_envs: int) -> None:
    """Raise :class:`InputError` if so many environments cannot feed every policy and every minibatch."""
    num_policies, num_mini_batches = (cfg["algorithm"][key] for key in ("num_policies", "num_mini_batches"))
    if num_envs < num_policies:
        raise InputError(
            f"{num_policies} policies cannot train in {num_envs} environments. Use at least {num_policies}"
            f" environments, or set algorithm.num_policies to at most {num_envs}."
        )
    if (most := num_envs * (1 if is_recurrent(cfg) else cfg["num_steps_per_env"])) < num_mini_batches:
        raise InputError(
            f"{num_envs} environments cannot fill {num_mini_batches} minibatches. Use more environments, or set"
            f" algorithm.num_mini_batches to at most {most}."
        )


def check_same_observations(obs_groups: Mapping[str, list[str]]) -> None:
    """Refuse a privileged critic, which cannot share the actor's trunk."""
    actor, critic = obs_groups.get("actor"), obs_groups.get("critic")
    if actor and critic and list(actor) != list(critic):
        raise InputError(
            f"algorithm.shared_trunk gives the critic the actor's observations {actor}, but obs_groups asks for"
            f" {critic}. Turn shared_trunk off."
        )


_TASK_BALANCE = "isaaclab_sapg.algorithms.ensemble.extensions.task_balance:TaskBalance"


_TASK_BALANCE_KEYS = ("task_names", "task_encoding_obs_group", "task_encoding_slice")


def from_ppo(algorithm: dict[str, Any], cls: Any) -> dict[str, Any]:
    """Return the settings that do what ``cls`` does: PPO, or a subclass that Isaac Lab ships. Refuse any other."""
    name = as_plain(cls)
    if cls is PPO:
        return algorithm
    if name == "isaaclab_tasks.contrib.keyboard.agents.models:SharedEncoderPPO":
        return algorithm | {"shared_modules": ["encoders"]}
    if name == "isaaclab_tasks.contrib.multitask_manipulation.agents.ppo:TaskBalancedPPO":
        own = {key: value for key, value in algorithm.items() if key in _TASK_BALANCE_KEYS}
        rest = {key: value for key, value in algorithm.items() if key not in own}
        return rest | {"extensions": {"task_balance": {"class_name": _TASK_BALANCE, **own}}}
    if isinstance(cls, type) and issubclass(cls, PPO):
        raise InputError(
            f"An ensemble would not run the methods of {name} (algorithm.class_name). Set that key to PPO, and add"
            " what the class does under algorithm.extensions. See docs/extending.md."
        )
    raise InputError(f"Only a PPO config can become an ensemble's, and algorithm.class_name is {name}.")
