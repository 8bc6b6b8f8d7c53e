"""Starts a new run from ``--checkpoint``. A changed setting takes the place of what the checkpoint holds for it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from rsl_rl.modules import GaussianDistribution

from isaaclab_sapg.ensemble.config.classes import find_callable
from isaaclab_sapg.runner.runner import Runner
from isaaclab_sapg.runs.checkpoints import read_checkpoint
from isaaclab_sapg.runs.description import read_origin, read_settings
from isaaclab_sapg.trees import flattened
from isaaclab_sapg.validation import InputError

from .experiment import Experiment
from .overrides import CURRICULUM_STARTS, keys_of

_RATE, _NOISE = "agent.algorithm.learning_rate", "agent.actor.distribution_cfg.init_std"
_FIRST_WEIGHTS = ("agent.actor.zero_init_bias", "agent.critic.zero_init_bias")


def check_warm_start(source: Path, experiment: Experiment) -> None:
    """Refuse an override that the checkpoint's weights would undo."""
    keys, distribution = (
        changed_settings(source, experiment),
        experiment.train_cfg["actor"].get("distribution_cfg") or {},
    )
    if _NOISE in keys and find_callable(_NOISE, distribution["class_name"]).update is not GaussianDistribution.update:
        raise InputError(f"{_NOISE} has no effect with --checkpoint: this network computes its noise. Leave it out.")
    for key in keys.intersection(_FIRST_WEIGHTS):
        print(f"[WARNING] {key} has no effect with --checkpoint, which has the weights.", flush=True)


def warm_start(runner: Runner, source: Path, experiment: Experiment) -> None:
    """Load all but the counters, which start at 0."""
    keys, cfg, alg = changed_settings(source, experiment), experiment.train_cfg, runner.alg
    rate = alg.learning_rate
    saved = read_checkpoint(source)  # A distilled student's file has an actor alone.
    wanted = {name: f"{name}_state_dict" in saved for name in ("actor", "critic", "optimizer")}
    runner.load(str(source), wanted | {"curriculum": keys.isdisjoint(CURRICULUM_STARTS)})
    if _RATE in keys or cfg["algorithm"].get("schedule") == "fixed":
        alg.learning_rate = rate
    if _NOISE in keys:
        for distribution in alg.distributions:
            _set_noise(distribution, cfg["actor"]["distribution_cfg"]["init_std"])


def changed_settings(source: Path, experiment: Experiment) -> set[str]:
    """Return the overrides' keys, and the rate and noise if the config class has changed them since that run."""
    then, now = read_settings(source.parent), flattened({"agent": experiment.train_cfg})
    edited = {key for key in (_RATE, _NOISE) if key in then and then[key] != now.get(key, then[key])}
    return experiment.overridden | edited - keys_of(getattr(read_origin(source.parent), "overrides", ()))


@torch.no_grad()
def _set_noise(distribution: Any, std: float) -> None:
    if distribution.std_type == "log":
        distribution.log_std_param.fill_(std).log_()
    else:
        distribution.std_param.fill_(std)
