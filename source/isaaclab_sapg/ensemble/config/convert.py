"""Turns an rsl_rl PPO training config into an ensemble's."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, MutableSequence
from dataclasses import asdict
from operator import attrgetter
from typing import Any, NamedTuple

from isaaclab_sapg.trees import flattened, merged, nested
from isaaclab_sapg.validation import InputError, as_type, check_choice, check_range

from .classes import as_plain, find_callable, is_rsl_rls
from .former_defaults import CHANGED, CHOSEN
from .legacy import check_legacy_keys
from .model_settings import ModelCfg, parse_model
from .ppo_variants import translated
from .recipes import ALGORITHMS, DEFAULT_ALGORITHM, algorithm_with
from .settings import ALGORITHM_CLASS, AlgorithmCfg, parse_algorithm

COMPILE_MODES = ("default", "max-autotune-no-cudagraphs", "reduce-overhead", "max-autotune")
"""The last two use CUDA graphs."""

# A setting that is 0, the settings that this leaves without effect, and the algorithm that switches it on.
_SWITCHES = (
    ("evolution.num_replaced", "evolution.", "epo or ecpo"),
    ("coupling.beta", ("coupling.temperature", "coupling.fraction"), "cpo or ecpo"),
    ("discriminator.reward_scale", "discriminator.", None),
    ("scouting.strength", "scouting.", None),
    ("imitation.weight", "imitation.", None),
)


class TrainCfg(NamedTuple):
    """The checked parts of a training config that define the learner."""

    algorithm: AlgorithmCfg
    actor: ModelCfg
    critic: ModelCfg | None
    """None with a shared trunk."""

    @property
    def is_recurrent(self) -> bool:
        return self.actor.is_recurrent or (self.critic is not None and self.critic.is_recurrent)

    @property
    def reads_only_its_groups(self) -> bool:
        """Whether no code of the user's runs, which might read other observation groups than ``obs_groups`` names."""
        models = [model for model in (self.actor, self.critic) if model is not None]
        has_own_code = self.algorithm.symmetry_cfg or self.algorithm.extensions
        is_plain = self.algorithm.class_name == ALGORITHM_CLASS and all(is_rsl_rls(model.cls) for model in models)
        return is_plain and not has_own_code

    def as_dict(self) -> dict[str, Any]:
        """Return the entries of a training config that give the same settings, in plain values."""
        models = {"actor": self.actor, "critic": self.critic}
        described = {name: model.as_dict() for name, model in models.items() if model is not None}
        return {"algorithm": as_plain(asdict(self.algorithm)), **described}


def is_ensemble(cfg: Mapping[str, Any]) -> bool:
    """Whether the training config names :class:`~isaaclab_sapg.Ensemble` or a subclass."""
    return getattr(_algorithm_class(cfg), "is_ensemble", False)


def _algorithm_class(cfg: Mapping[str, Any]) -> Any:
    return find_callable("algorithm.class_name", cfg["algorithm"].get("class_name", "PPO"))


def to_ensemble(ppo_cfg: Mapping[str, Any], algo: str = DEFAULT_ALGORITHM, **settings: Any) -> dict[str, Any]:
    """Return a new training config that runs ``algo``, with ``settings`` as keys of ``cfg["algorithm"]``."""
    check_choice("The algorithm", algo, ALGORITHMS)
    if not isinstance(ppo_cfg, Mapping) or not isinstance(ppo_cfg.get("algorithm"), Mapping):
        raise InputError(
            "Expected an rsl_rl training dict with an 'algorithm' entry. Call to_dict() on a config class."
        )
    cfg = copy.deepcopy(with_builtin_containers(ppo_cfg))
    if is_ensemble(cfg):
        raise InputError("This config is already an ensemble's. Convert the PPO config, or edit cfg['algorithm'].")
    cfg["algorithm"] = translated(cfg["algorithm"], _algorithm_class(cfg))
    for changes in ({"class_name": ALGORITHM_CLASS}, ALGORITHMS[algo], settings):
        cfg["algorithm"] = merged(cfg["algorithm"], changes)
    algorithm = parse_train_cfg(cfg).algorithm
    check_choices_apply(algo, algorithm, flattened(settings))
    cfg["algorithm"] = asdict(algorithm)
    if chosen := [key for key in flattened(settings) if key in CHANGED]:
        cfg[CHOSEN] = chosen
    # The algorithm checks once per iteration, also for infinities, and names the environment.
    cfg["check_for_nan"] = False
    return cfg | runner_counts(cfg, is_saved=False)


def with_builtin_containers(value: Any) -> Any:
    """OmegaConf's are neither dicts nor lists, and refuse the classes and tuples that a config may come to hold."""
    if isinstance(value, Mapping):
        return {key: with_builtin_containers(item) for key, item in value.items()}
    return list(map(with_builtin_containers, value)) if isinstance(value, MutableSequence) else value


def as_algorithm(algorithm: Mapping[str, Any], algo: str) -> dict[str, Any]:
    """Return an ensemble's ``cfg["algorithm"]`` as ``algo``. Only what sets the two recipes apart changes."""
    defaults = flattened(asdict(AlgorithmCfg()))
    present = algorithm_with(defaults | flattened(algorithm))
    old, new = (defaults | flattened(ALGORITHMS[name]) for name in (present, algo))
    changes = {key: value for key, value in new.items() if value != old[key]}
    if changes.get("coupling.beta") == 0:  # The rest of CPO goes with it.
        changes |= {"coupling.reverse_temperature": 0.0, "discriminator.reward_scale": 0.0}
    return merged(algorithm, nested(changes))


def parse_train_cfg(cfg: dict[str, Any]) -> TrainCfg:
    """Check an ensemble's training config, as far as that needs no environment."""
    check_legacy_keys(cfg)
    algorithm = parse_algorithm(cfg["algorithm"])
    if not is_ensemble({"algorithm": {"class_name": algorithm.class_name}}):
        raise InputError(f"algorithm.class_name must name a subclass of Ensemble, not {algorithm.class_name}.")
    runner_counts(cfg, is_saved=False)
    if cfg.get("torch_compile_mode") is not None:
        check_choice("torch_compile_mode", cfg["torch_compile_mode"], COMPILE_MODES)
    if algorithm.shared_trunk:
        check_same_observations(cfg.get("obs_groups") or {})
    critic = None if algorithm.shared_trunk else parse_model(cfg, "critic")
    parsed = TrainCfg(algorithm, parse_model(cfg, "actor"), critic)
    if algorithm.symmetry_cfg and parsed.is_recurrent:
        raise InputError("As in rsl_rl, algorithm.symmetry_cfg needs models that are not recurrent. Turn it off.")
    return parsed


def runner_counts(cfg: Mapping[str, Any], is_saved: bool) -> dict[str, int]:
    """Return the keys that a runner reads, checked and as whole numbers. Only one that saves needs an interval."""
    counts = {}
    for key, is_needed in {"num_steps_per_env": True, "save_interval": is_saved, "keep_last": False}.items():
        if cfg.get(key) is not None:
            counts[key] = as_type(key, cfg[key], int)
            check_range(key, counts[key], least=1)
        elif is_needed:
            raise InputError(f"The training config has no '{key}'. Add it, as a whole number.")
    return counts


def check_same_observations(obs_groups: Mapping[str, list[str]]) -> None:
    """Refuse a privileged critic, which cannot share the actor's trunk."""
    actor, critic = obs_groups.get("actor"), obs_groups.get("critic")
    if actor and critic and list(actor) != list(critic):
        raise InputError(
            f"algorithm.shared_trunk gives the critic the actor's observations {actor}, but obs_groups asks for"
            f" {critic}. Turn shared_trunk off."
        )


def check_choices_apply(algo: str, cfg: AlgorithmCfg, chosen: Collection[str]) -> None:
    """Refuse keys that the user set, listed in ``chosen``, but that ``algo`` would ignore or that contradict it."""
    if algo == "ppo" and cfg.num_policies != 1:
        raise InputError(f"ppo has one policy, not algorithm.num_policies={cfg.num_policies}. Use sapg.")
    for switch, dependents, algos in _SWITCHES:
        idle = [key for key in chosen if key.startswith(dependents)]
        if idle and switch not in chosen and attrgetter(switch)(cfg) == 0:
            remedy = f"Set that too, or use {algos}." if algos else "Set that too."
            raise InputError(f"algorithm.{idle[0]} has no effect while algorithm.{switch} is 0. {remedy}")
    for reason, beginnings in _idle_settings(cfg).items():
        for key in chosen:
            if key.startswith(beginnings):  # Version 0.1 took these, and one file of overrides may serve many runs.
                print(f"[WARNING] algorithm.{key} has no effect {reason}.", flush=True)


def _idle_settings(cfg: AlgorithmCfg) -> dict[str, tuple[str, ...]]:
    """Return the beginnings of the keys that the other settings leave without effect, by the reason."""
    cases = (
        (cfg.num_policies == 1, "with one policy", ("aggregation.", "advantage_shift", "entropy_scale")),
        (cfg.aggregation.weight == 0, "while aggregation.weight is 0", ("aggregation.clip", "aggregation.source")),
        (cfg.schedule == "fixed", "with schedule=fixed", ("desired_kl",)),
        (cfg.shared_trunk, "with a shared trunk", ("shared_modules", "share_cnn_encoders")),
    )
    return {reason: keys for applies, reason, keys in cases if applies}
