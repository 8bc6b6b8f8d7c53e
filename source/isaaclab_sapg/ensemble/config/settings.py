"""Every key under ``cfg["algorithm"]``, with its default and its valid range."""

from __future__ import annotations

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal

from rsl_rl.extensions import RandomNetworkDistillation, Symmetry
from torch import nn

from isaaclab_sapg.validation import InputError, as_type, check_range, check_settings

from .classes import check_keywords, find_callable, find_class

ALGORITHM_CLASS = "isaaclab_sapg.ensemble.algorithm:Ensemble"


@dataclass
class AggregationCfg:
    """How the leader learns from the followers' experience."""

    weight: float = 1.0
    """λ, the weight of a relabelled row against an on-policy row. 0 turns aggregation off."""
    clip: Literal["fixed", "centered"] = "fixed"
    """Whether the ratio is clipped around 1, or around μ, its value before the update."""
    source: Literal["one", "all"] = "one"
    """Whether the rows come from one random follower, or are drawn from all."""


@dataclass
class CouplingCfg:
    """CPO's pull of the followers towards the leader."""

    beta: float = 0.0
    """β, the weight of the forward-KL term. 0 turns it off."""
    temperature: float = 0.2
    """λ_f. Lower values imitate only the leader's better actions, and more strongly."""
    reverse_temperature: float = 0.0
    """λ_r, the weight of the reverse-KL term. 0 turns it off."""
    fraction: float = 1.0
    """The share of the coupling rows that is drawn. They are weighted up to match."""


@dataclass
class DiscriminatorCfg:
    """CPO's reward for followers that can be told apart."""

    reward_scale: float = 0.0
    """λ_adv, in units of the scaled reward. 0 turns the discriminator off."""
    hidden_dims: list[int] = field(default_factory=lambda: [256, 128, 64])


@dataclass
class EvolutionCfg:
    """EPO's genetic step on the followers' latents."""

    num_replaced: int = 0
    """How many of the worst followers a generation replaces. 0 turns evolution off."""
    spread: float = 0.3
    """γ_e. A generation needs a fitness range above this times the absolute median."""
    warmup: int = 500
    """Iterations before the first generation."""
    interval: int = 50
    """Fewest iterations over which fitness is measured, and so between generations."""
    min_episodes: int = 10
    """Whole episodes that every follower needs before any is ranked."""
    crossover: Literal["average", "uniform", "fitness_weighted"] = "average"
    mutation_std: float = 0.1
    """σ of the noise added to a child's latent."""


@dataclass
class ScoutingCfg:
    """Followers that seek new states while the leader makes no progress."""

    strength: float = 0.0
    """The share of novelty in the last follower's advantages. The first has half of it. 0 turns scouting off."""
    stall: float = 0.2
    """Scouting fades out as the last quarter of the run comes to hold this share of all that the leader has gained."""


@dataclass
class ImitationCfg:
    """Learning from the actions in the observation group ``teacher``, beside the reward."""

    weight: float = 0.0
    """Of the squared distance from the teacher's action, at the start. 0 turns imitation off."""
    iterations: int = 300
    """The weight falls to zero over this many, along a parabola."""


@dataclass
class AlgorithmCfg:
    """Settings of :class:`~isaaclab_sapg.ensemble.algorithm.Ensemble`. Keys of rsl_rl's PPO keep their defaults."""

    class_name: Any = ALGORITHM_CLASS
    """That class or a subclass, or its name."""

    num_learning_epochs: int = 5
    num_mini_batches: int = 4
    clip_param: float = 0.2
    gamma: float = 0.99
    lam: float = 0.95
    value_loss_coef: float = 1.0
    entropy_coef: float = 0.01
    learning_rate: float = 1e-3
    max_grad_norm: float = 1.0
    optimizer: Literal["adam", "adamw", "sgd", "rmsprop"] = "adam"
    use_clipped_value_loss: bool = True
    schedule: Literal["adaptive", "adaptive_epoch", "fixed"] = "adaptive"
    """``adaptive`` is rsl_rl's rule. ``adaptive_epoch`` is the papers': once an epoch, against the epoch before."""
    desired_kl: float | None = 0.01
    normalize_advantage_per_mini_batch: bool = False
    use_mixed_precision: bool = False
    grad_reduce_bucket_mb: float = 25.0
    rnd_cfg: dict[str, Any] | None = None
    symmetry_cfg: dict[str, Any] | None = None
    share_cnn_encoders: bool = False

    reward_scale: float = 1.0
    """Multiplies rewards for learning. Reported returns stay unscaled."""
    value_normalization: bool = False
    """Whether the critic predicts standardised returns."""
    bounds_loss_coef: float = 0.0
    """Weight of the penalty on action means beyond ±1.1."""
    micro_batch_size: int | None = None
    """About the most rows that pass through the network at once. By default all on a GPU, and 4096 on a CPU."""
    value_target: Literal["gae", "n_step"] = "gae"
    """The critic's on-policy target: the GAE return or the 3-step return. Advantages always use GAE."""
    advantage_shift: Literal["all", "relabelled", "nothing"] = "all"
    """Which kinds of borrowed rows have their advantages shifted to the own rows' mean. The papers shift none."""

    num_policies: int = 6
    """M, the leader included."""
    latent_dim: int = 32
    entropy_scale: float = 0.0
    """s. Follower j adds s/2 * j/(M - 1) to ``entropy_coef``."""
    shared_trunk: bool = False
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


_RANGES: list[tuple[dict[str, float], str]] = [
    ({"least": 0, "most": 1}, "gamma lam scouting.strength"),
    ({"above": 0, "most": 1}, "coupling.fraction"),
    ({"above": 0}, "clip_param learning_rate max_grad_norm desired_kl grad_reduce_bucket_mb reward_scale"),
    ({"above": 0}, "coupling.temperature scouting.stall"),
    ({"least": 1}, "num_learning_epochs num_mini_batches micro_batch_size num_policies"),
    ({"least": 1}, "evolution.interval evolution.min_episodes imitation.iterations"),
    ({"least": 0}, "value_loss_coef entropy_coef bounds_loss_coef latent_dim entropy_scale aggregation.weight"),
    ({"least": 0}, "coupling.beta coupling.reverse_temperature discriminator.reward_scale imitation.weight"),
    ({"least": 0}, "evolution.num_replaced evolution.spread evolution.warmup evolution.mutation_std"),
]

_RSL_RL_FEATURES = ("rnd_cfg", "symmetry_cfg", "share_cnn_encoders")
_TAKEN_NAMES = (
    *("actor", "critic", "optimizer", "iteration", "curriculum", "value_normalizer"),
    *("coupling", "discriminator", "evolution", "imitation", "rnd", "scouting", "symmetry"),
)
"""An extension's name is also its key in a checkpoint and in ``load_cfg``."""


def bounds_of(key: str) -> dict[str, float]:
    """Return the keywords of :func:`~isaaclab_sapg.validation.check_range` for one setting. They may be empty."""
    return next((bounds for bounds, keys in _RANGES if key in keys.split()), {})


def parse_algorithm(cfg: dict[str, Any]) -> AlgorithmCfg:
    """Return ``cfg["algorithm"]`` as checked settings. Raises :class:`InputError`, naming the key at fault."""
    # Version 0.1 took any false value for "off".
    values = {key: value for key, value in cfg.items() if value or key not in _RSL_RL_FEATURES}
    settings = as_type("algorithm", values, AlgorithmCfg)
    for bounds, keys in _RANGES:
        check_settings("algorithm", settings, keys, **bounds)
    check_range("algorithm.discriminator.hidden_dims", min(settings.discriminator.hidden_dims, default=0), least=1)
    _check_consistent(settings)
    _check_extensions(settings)
    return settings


def _check_consistent(cfg: AlgorithmCfg) -> None:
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


def _check_extensions(cfg: AlgorithmCfg) -> None:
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


def check_trainable(cfg: AlgorithmCfg, num_envs: int, num_steps: int, recurrent: bool) -> None:
    """Raise :class:`InputError` if a rollout of this size cannot feed every policy and every minibatch."""
    if num_envs < cfg.num_policies:
        raise InputError(
            f"{cfg.num_policies} policies cannot train in {num_envs} environments. Use at least {cfg.num_policies}"
            f" environments, or set algorithm.num_policies to at most {num_envs}."
        )
    pieces = num_envs if recurrent else num_envs * num_steps
    if pieces < cfg.num_mini_batches:
        raise InputError(
            f"{num_envs} environments cannot fill {cfg.num_mini_batches} minibatches. Use more environments, or set"
            f" algorithm.num_mini_batches to at most {pieces}."
        )
