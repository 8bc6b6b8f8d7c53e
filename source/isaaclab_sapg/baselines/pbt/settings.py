"""A PBT run's config: ``cfg["algorithm"]`` is one learner's but for ``num_policies``, and ``cfg["pbt"]`` the rest."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from isaaclab_sapg.baselines.names import PBT, PBT_CLASS
from isaaclab_sapg.ensemble.config.convert import check_choices_apply, parse_train_cfg
from isaaclab_sapg.ensemble.config.settings import ALGORITHM_CLASS, AlgorithmCfg, check_trainable
from isaaclab_sapg.trees import flattened, merged
from isaaclab_sapg.validation import InputError, as_type, check_choice, check_settings

from .rules import MUTABLE

NUM_LEARNERS = 8

_OF_ENSEMBLES = ("latent_dim", "entropy_scale", "aggregation", "coupling", "discriminator", "evolution", "scouting")
_ALONE = {key: value for key, value in asdict(AlgorithmCfg(latent_dim=0)).items() if key in _OF_ENSEMBLES}


@dataclass
class PbtCfg:
    """Steps are those of one learner's environments, on all ranks."""

    interval: int = 10**7
    """The least number of steps from one round to the next."""
    warmup: int = 2 * 10**7
    """Nobody is replaced before so many steps."""
    grace: int = 10**7
    """Nor is a learner replaced again within so many."""
    mutation_rate: float = 0.15
    """Each key's chance to mutate."""
    mutate: list[str] | None = None
    """Keys of ``cfg["algorithm"]``. By default all that can."""


def as_pbt(cfg: Mapping[str, Any], chosen: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Return an ensemble's or PBT's config as PBT's, with the user's keys of ``algorithm`` and of ``pbt``."""
    check_applies_to_pbt(chosen)
    algorithm = cfg["algorithm"]
    if algorithm["class_name"] not in (ALGORITHM_CLASS, PBT_CLASS):
        raise InputError(
            f"pbt's learners are plain PPO, and this config is for {algorithm['class_name']}. Use another."
        )
    if algorithm["class_name"] == ALGORITHM_CLASS:
        algorithm = algorithm | _ALONE | {"class_name": PBT_CLASS, "num_policies": NUM_LEARNERS}
    result = {**cfg, "algorithm": merged(algorithm, chosen), PBT: merged(cfg.get(PBT, {}), as_type(PBT, own, dict))}
    parsed = parse_train_cfg(result).algorithm
    check_choices_apply(PBT, parsed, flattened(chosen))
    return result | {"algorithm": asdict(parsed), PBT: asdict(parse_pbt(result))}


def check_applies_to_pbt(keys: Iterable[str]) -> None:
    """Refuse the keys of ``cfg["algorithm"]`` that are about policies which share a network."""
    if idle := [key for key in keys if key in (*_OF_ENSEMBLES, "advantage_shift", "class_name")]:
        raise InputError(f"algorithm.{idle[0]} has no effect on pbt, whose learners share nothing. Leave it out.")


def learner_cfg(cfg: Mapping[str, Any]) -> dict[str, Any]:
    """Return the training config with which every learner starts."""
    return {**cfg, "algorithm": {**cfg["algorithm"], "class_name": ALGORITHM_CLASS, "num_policies": 1}}


def parse_pbt(cfg: dict[str, Any]) -> PbtCfg:
    """Check the config, and return its settings with the keys that mutate."""
    settings, algorithm = as_type(PBT, cfg.get(PBT, {}), PbtCfg), parse_train_cfg(cfg).algorithm
    check_settings(PBT, settings, "interval warmup grace", least=0)
    check_settings(PBT, settings, "mutation_rate", least=0, most=1)
    if cfg.get("torch_compile_mode") is not None:
        raise InputError("pbt would compile anew for each learner and mutation. Leave torch_compile_mode out.")
    idle = {key: f"algorithm.{key} is {getattr(algorithm, key)}" for key in MUTABLE if not getattr(algorithm, key)}
    idle |= {"gamma": "algorithm.gamma is 1"} if algorithm.gamma == 1 else {}
    idle |= {"desired_kl": "the schedule is fixed"} if algorithm.schedule == "fixed" else {}
    if settings.mutate is None:
        # An adaptive schedule would undo a change of the rate within an iteration.
        skipped = idle.keys() | ({"learning_rate"} if "desired_kl" not in idle else set())
        return replace(settings, mutate=[key for key in MUTABLE if key not in skipped])
    for key in settings.mutate:
        check_choice("pbt.mutate", key, MUTABLE)
        if key in idle:
            raise InputError(
                f"Mutating {key} has no effect while {idle[key]}. Change that, or take it out of pbt.mutate."
            )
    return settings


def check_population_trains(cfg: dict[str, Any], num_envs: int) -> None:
    """Raise :class:`InputError` unless every learner's share of the environments fills its minibatches."""
    parsed, steps = parse_train_cfg(cfg), cfg["num_steps_per_env"]
    size = parsed.algorithm.num_policies
    check_trainable(parsed.algorithm, num_envs, steps, parsed.is_recurrent)
    try:
        check_trainable(replace(parsed.algorithm, num_policies=1), num_envs // size, steps, parsed.is_recurrent)
    except InputError as error:
        raise InputError(f"Each of the {size} learners has {num_envs // size} environments. {error}") from None
