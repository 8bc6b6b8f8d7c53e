"""The settings of the off-policy learners. The defaults are those of SAC in PQL's paper (Li et al., 2023)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from isaaclab_sapg.algorithms.learner import LearnerCfg
from isaaclab_sapg.algorithms.model_cfg import ROLES, check_activation
from isaaclab_sapg.core.schema import Count, Fraction, NonNegative, Positive, Switch, Whole, as_type
from isaaclab_sapg.core.validation import InputError, check_range


@dataclass
class NetworkCfg:
    """The keys under ``cfg["actor"]`` and ``cfg["critic"]``."""

    hidden_dims: Annotated[list[Count], Field(min_length=1)] = field(default_factory=lambda: [512, 256, 128])
    """The layers' widths. A residual network has one block for each entry, and they must be equal."""
    activation: str = "elu"
    residual: Switch = False
    """Whether it is FlashSAC's network, with BatchNorm and weights of unit length."""
    obs_normalization: Switch = True
    """Whether observations are standardised, and bounded by ±5."""


@dataclass
class EntropyCfg:
    """SAC's entropy bonus, for a Gaussian policy."""

    initial_temperature: Positive = 1.0
    """α at the start."""
    learning_rate: Positive = 5e-3
    target_std: Positive | None = None
    """The target is the entropy of a Gaussian with this deviation. By default it is minus the number of actions."""


@dataclass
class NoiseCfg:
    """The noise of a deterministic policy, in units of half the action range."""

    min_std: NonNegative = 0.05
    max_std: NonNegative = 0.8
    """Each environment explores with its own deviation, spread evenly between these two."""
    target_std: NonNegative = 0.8
    target_clip: NonNegative = 0.2
    """The deviation and the bound of the noise on the next action in the critics' target."""


@dataclass
class OffPolicyCfg(LearnerCfg):
    """A step is one step of all environments together."""

    policy: Literal["gaussian", "deterministic"] = "gaussian"
    gamma: Fraction = 0.99
    n_steps: Count = 3
    """The most rewards in a target."""
    tau: Annotated[Positive, Field(le=1)] = 0.05
    """How far the target critics move towards the critics after each update."""
    learning_rate: Positive = 5e-4
    final_learning_rate: Positive | None = None
    decay_steps: Count = 50_000
    """The rate falls to the final one along a cosine, over so many steps."""
    weight_decay: NonNegative = 0.01
    max_grad_norm: Positive | None = 0.5
    batch_size: Annotated[Count, Field(ge=2)] = 8192
    updates_per_step: Positive = 8.0
    """Of the critics."""
    actor_interval: Count = 1
    """The critics' updates for each one of the actor."""
    replay_size: Count = 5_000_000
    """In transitions."""
    warmup_steps: Whole = 32
    """Steps with random actions before the first update."""
    reward_scale: Positive = 1.0
    reward_normalization: Switch = False
    """Whether rewards are scaled so that discounted returns have unit deviation, and fit into ``value_range``."""
    num_atoms: Whole = 0
    """Of a categorical critic. With 0, the critics predict one number."""
    value_range: Positive = 5.0
    """The atoms lie evenly between minus this and this."""
    held_noise_steps: Count = 1
    """The exploration noise is kept for m steps, up to this many, with a chance in proportion to 1 / m²."""
    entropy: EntropyCfg = field(default_factory=EntropyCfg)
    noise: NoiseCfg = field(default_factory=NoiseCfg)


@dataclass
class CemCfg:
    """CEM-RL's search in the space of the actor's weights."""

    generation_steps: Count | None = None
    """For how many steps each actor is scored. By default the length of an episode."""
    critic_updates: Count = 200
    actor_updates: Count = 200
    """For each of the actors that take gradient steps, in each generation."""
    initial_variance: Positive = 1e-3
    final_variance: Positive = 1e-5
    """A floor is added to the variance. It starts at the first, and moves 5% towards the second in each generation."""


@dataclass
class CemRlCfg(OffPolicyCfg):
    num_policies: Annotated[Count, Field(ge=3)] = 11
    """The mean, which is the leader, and an even number of actors that are drawn around it."""
    cem: CemCfg = field(default_factory=CemCfg)


def resolve_networks(cfg: dict[str, Any]) -> dict[str, Any]:
    """Return a config whose ``algorithm`` is resolved already, with its networks resolved and everything checked."""
    networks = {role: as_type(role, cfg.get(role) or {}, NetworkCfg) for role in ROLES}
    for role, network in networks.items():
        check_activation(f"{role}.activation", network.activation)
        if network.residual and len(set(network.hidden_dims)) > 1:
            raise InputError(f"A residual network has one width. Make the entries of {role}.hidden_dims equal.")
    algorithm = cfg["algorithm"]
    if algorithm["num_atoms"] == 1:
        raise InputError("algorithm.num_atoms must be 0, or at least 2.")
    check_range("algorithm.noise.max_std", algorithm["noise"]["max_std"], least=algorithm["noise"]["min_std"])
    if cfg.get("torch_compile_mode") is not None:
        raise InputError(f"{cfg['algo']} cannot be compiled. Leave torch_compile_mode out.")
    return cfg | {role: asdict(network) for role, network in networks.items()}


def idle_off_policy_settings(cfg: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
    """Return the beginnings of the keys that the other settings leave without effect, and why."""
    algorithm = cfg["algorithm"]
    is_gaussian = algorithm["policy"] == "gaussian"
    cases = (
        (True, "check_for_nan", "on this learner, which always checks, once an iteration"),
        (is_gaussian, "algorithm.noise.", "with policy=gaussian"),
        (not is_gaussian, "algorithm.entropy.", "with policy=deterministic"),
        (algorithm["final_learning_rate"] is None, "algorithm.decay_steps", "without a final_learning_rate"),
        (algorithm["reward_normalization"], "algorithm.reward_scale", "with reward_normalization=true"),
        (
            not algorithm["num_atoms"] and not algorithm["reward_normalization"],
            "algorithm.value_range",
            "without atoms",
        ),
    )
    return {(key,): reason for applies, key, reason in cases if applies}
