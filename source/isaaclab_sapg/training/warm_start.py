"""Starts a new run from ``--checkpoint``. A changed setting takes the place of what the checkpoint holds for it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from rsl_rl.modules import GaussianDistribution

from isaaclab_sapg.algorithms.learner import Learner
from isaaclab_sapg.config.experiment import Experiment
from isaaclab_sapg.config.overrides import CURRICULUM_STARTS, keys_of
from isaaclab_sapg.core.classes import find_callable
from isaaclab_sapg.core.trees import flattened
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.locating import open_checkpoint
from isaaclab_sapg.runs.stored import read_manifest, read_settings

_RATE, _NOISE = "agent.algorithm.learning_rate", "agent.actor.distribution_cfg.init_std"
_FIRST_WEIGHTS = ("agent.actor.zero_init_bias", "agent.critic.zero_init_bias")


class WarmStart:
    """A checkpoint that a new run starts from. The constructor refuses one that does not fit."""

    def __init__(self, found: Path, experiment: Experiment) -> None:
        self.path, self._checkpoint = open_checkpoint(found)
        self._cfg, self._changed = experiment.train_cfg, changed_settings(self.path, experiment)
        experiment.check_fits(self._checkpoint)
        experiment.learner.check_can_load(self._cfg, self._checkpoint)
        if _NOISE in self._changed:
            distribution = find_callable(_NOISE, self._cfg["actor"]["distribution_cfg"]["class_name"])
            if distribution.update is not GaussianDistribution.update:
                raise InputError(f"{_NOISE} has no effect with --checkpoint: this network computes its noise.")
        if idle := sorted(self._changed.intersection(_FIRST_WEIGHTS)):
            raise InputError(f"{idle[0]} has no effect with --checkpoint, which has the weights. Leave it out.")

    def load_into(self, alg: Learner) -> None:
        """Load all but the counters, which start at 0. A distilled student's file has an actor alone."""
        rate = alg.learning_rate
        wanted = {name: f"{name}_state_dict" in self._checkpoint for name in ("actor", "critic", "optimizer")}
        alg.load(self._checkpoint, wanted | {"curriculum": self._changed.isdisjoint(CURRICULUM_STARTS)}, strict=True)
        if _RATE in self._changed or self._cfg["algorithm"].get("schedule") == "fixed":
            alg.learning_rate = rate
        if _NOISE in self._changed:
            for distribution in alg.distributions:
                _set_noise(distribution, self._cfg["actor"]["distribution_cfg"]["init_std"])


def changed_settings(source: Path, experiment: Experiment) -> set[str]:
    """Return the overrides' keys, and the rate and noise if the config class has changed them since that run."""
    then, now = read_settings(source.parent), flattened({"agent": experiment.train_cfg})
    edited = {key for key in (_RATE, _NOISE) if key in then and then[key] != now.get(key, then[key])}
    return experiment.overridden | edited - keys_of(getattr(read_manifest(source.parent), "overrides", ()))


@torch.no_grad()
def _set_noise(distribution: Any, std: float) -> None:
    if distribution.std_type == "log":
        distribution.log_std_param.fill_(std).log_()
    else:
        distribution.std_param.fill_(std)
