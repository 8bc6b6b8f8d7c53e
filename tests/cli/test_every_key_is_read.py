"""Walks every key of an agent config: another value changes what is learned, or is refused, or names a known reader."""

import argparse
import copy
import re
from pathlib import Path

import pytest
import torch

import isaaclab_sapg
from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.launch.experiment import load_experiment
from isaaclab_sapg.launch.idle_settings import check_all_is_read
from isaaclab_sapg.trees import flattened, merged, nested
from isaaclab_sapg.validation import InputError
from tests.support.toy import TaughtEnv, plain

pytestmark = pytest.mark.integration

# Every mechanism is on, and near enough to its thresholds for any change to show within four iterations.
OVERRIDES = """
    num_steps_per_env=6 actor.hidden_dims=[8] critic.hidden_dims=[8] actor.obs_clip=1.0 critic.obs_clip=1.0
    actor.distribution_cfg.init_std=1.0 algorithm.shared_trunk=false algorithm.num_learning_epochs=2
    algorithm.num_mini_batches=2 algorithm.learning_rate=0.008 algorithm.clip_param=0.02 algorithm.max_grad_norm=0.1
    algorithm.entropy_coef=0.01 algorithm.coupling.reverse_temperature=0.1 algorithm.discriminator.reward_scale=0.1
    algorithm.discriminator.hidden_dims=[4] algorithm.evolution.warmup=0 algorithm.evolution.interval=1
    algorithm.evolution.min_episodes=1 algorithm.evolution.spread=0.0 algorithm.scouting.strength=0.5
    algorithm.num_policies=5 algorithm.scouting.stall=2.0 algorithm.imitation.weight=0.1
"""
OTHER_VALUES = {
    "class_name": "Other",
    "hidden_dims": [5],
    "activation": "tanh",
    "std_type": "scalar",
    "std_range": (2.0, 3.0),
    "optimizer": "sgd",
    "schedule": "fixed",
    "value_target": "n_step",
    "advantage_shift": "nothing",
    "clip": "centered",
    "source": "all",
    "crossover": "uniform",
    "desired_kl": 1e-6,
    "bounds_loss_coef": -1.0,
    "micro_batch_size": 7,
    "warmup": 99,
    "min_episodes": 999,
    "spread": 1e9,
    "shared_modules": ["mlp"],
    "extensions": {"mine": {"class_name": "Other"}},
    "rnd_cfg": {"other": 1},
    "symmetry_cfg": {"other": 1},
    "torch_compile_mode": "other",
    "empirical_normalization": False,
    "load_run": "walk",
    "load_checkpoint": "model_3.pt",
    "distribution_cfg": {"class_name": "GaussianDistribution"},
    "actor": ["secret"],
    "critic": ["secret"],
}
"""By a key's last part. Otherwise a switch is flipped, a count raised by 1, and another number halved."""

OUTSIDE_THE_LEARNER = "seed device max_iterations init_at_random_ep_len clip_actions save_interval check_for_nan"
OUTSIDE_THE_LEARNER += " experiment_name run_name logger wandb_project neptune_project"
FOR_SEVERAL_RANKS = "algorithm.grad_reduce_bucket_mb"


def learned(cfg):
    torch.manual_seed(0)
    runner = EnsembleRunner(TaughtEnv(60, length=3), copy.deepcopy(cfg))
    runner.learn(4)
    return plain(runner.alg.network.state_dict())


def another(key, value):
    if (last := key.rpartition(".")[2]) in OTHER_VALUES:
        return OTHER_VALUES[last]
    assert isinstance(value, int | float), f"give {key} another value"
    return not value if isinstance(value, bool) else value + 1 if isinstance(value, int) else value / 2


def test_no_key_is_accepted_and_ignored():
    overrides = [f"agent.{word}" for word in OVERRIDES.split()]
    cfg = load_experiment("Isaac-SAPG-Anymal", "ecpo", None, overrides, "cpu").train_cfg
    usual, idle = learned(cfg), []
    source = "".join(file.read_text() for file in Path(isaaclab_sapg.__file__).parent.rglob("*.py"))
    assert len(flattened(cfg)) > 75
    assert cfg.pop("policy") == {}, "the old layout, which has no keys to set here"
    for key, value in flattened(cfg).items():
        if key in (*OUTSIDE_THE_LEARNER.split(), FOR_SEVERAL_RANKS):
            name = key.rpartition(".")[2]
            assert re.search(rf'cfg(\["|\.get\("|\.){name}\b', source), key
            continue
        value = another(key, value)
        changed = merged(cfg, nested({key: value}))
        flags = dict.fromkeys(("run_dir", "log_project_name", "experiment_name", "run_name"))
        try:
            check_all_is_read(changed, argparse.Namespace(overrides=[f"agent.{key}={value}"], **flags))
            idle += [key] * (learned(changed) == usual)
        except InputError:
            continue
    assert idle == []
