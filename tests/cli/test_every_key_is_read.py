"""Walks every key of an agent config: another value changes what is learned, or gets its own error."""

import copy

import pytest
import torch

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.config.agent import make_train_cfg
from isaaclab_sapg.core.trees import flattened
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.envs.isaac_lab.configs import agent_dict
from isaaclab_sapg.tasks.anymal.agents import AGENTS
from isaaclab_sapg.tasks.common.agent_cfg import agent_cfg
from tests.support.toy import TaughtEnv, plain

pytestmark = pytest.mark.integration

# Every mechanism is on, and near enough to its thresholds for any change to show within four iterations.
OVERRIDES = """
    num_steps_per_env=6 actor.obs_clip=1.0 critic.obs_clip=1.0
    actor.distribution_cfg.init_std=1.0 algorithm.shared_trunk=false algorithm.num_learning_epochs=2
    algorithm.num_mini_batches=2 algorithm.learning_rate=0.008 algorithm.clip_param=0.02 algorithm.max_grad_norm=0.1
    algorithm.entropy_coef=0.01 algorithm.coupling.reverse_temperature=0.1 algorithm.discriminator.reward_scale=0.1
    algorithm.discriminator.hidden_dims=[4] algorithm.evolution.warmup=0 algorithm.evolution.interval=1
    algorithm.evolution.min_episodes=1 algorithm.evolution.spread=0.0 algorithm.scouting.strength=0.5
    algorithm.num_policies=5 algorithm.scouting.stall=2.0 algorithm.imitation.weight=0.1
    actor.hidden_dims=[8,8] critic.hidden_dims=[8,8]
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
    "bounds_loss_coef": 100.0,
    "algo": "cpo",
    "latent_layer": "mlp.2",
    "micro_batch_size": 7,
    "warmup": 99,
    "min_episodes": 999,
    "spread": 1e9,
    "shared_modules": ["mlp"],
    "empirical_normalization": False,
    "load_run": "walk",
    "load_checkpoint": "model_3.pt",
    "distribution_cfg": {"class_name": "GaussianDistribution"},
    "actor": ["secret"],
    "critic": ["secret"],
}
"""By a key's last part. Otherwise a switch is flipped, a count raised by 1, and another number halved."""

REFUSED = {
    "class_name": "has its own runner|must name a subclass|cannot be imported",
    "algo": "Use --algo",
    **dict.fromkeys(("resume", "load_run", "load_checkpoint", "check_for_nan", "empirical_normalization"), "no effect"),
    "algorithm.share_cnn_encoders": "needs an actor that has CNNs",
    "algorithm.shared_modules": "differ in shape",
    "algorithm.shared_trunk": "critic.* has no effect with a shared trunk",
    "critic.distribution_cfg": "the critic takes none|is a group of settings",
}
"""By the key's end: the error that another value must get."""
WITH_OWN_TESTS = """
    seed device max_iterations init_at_random_ep_len clip_actions save_interval experiment_name run_name logger
    wandb_project neptune_project torch_compile_mode policy algorithm.grad_reduce_bucket_mb algorithm.extensions
    algorithm.rnd_cfg algorithm.symmetry_cfg
"""
"""The commands read these, or they need more than a value."""


def learned(cfg):
    torch.manual_seed(0)
    runner = EnsembleRunner(TaughtEnv(60, length=3), copy.deepcopy(cfg))
    runner.alg.actor.model.mlp[-1].bias.data += 1.1  # The bounds loss acts only on means beyond this.
    runner.learn(4)
    return plain(runner.alg.network.state_dict())


def another(key, value):
    if (last := key.rpartition(".")[2]) in OTHER_VALUES:
        return OTHER_VALUES[last]
    assert isinstance(value, int | float), f"give {key} another value"
    return not value if isinstance(value, bool) else value + 1 if isinstance(value, int) else value / 2


def test_no_key_is_accepted_and_ignored():
    usual = dict(f"agent.{word}".split("=") for word in OVERRIDES.split())

    def cfg_with(changes):
        task = AGENTS["Anymal"]
        return make_train_cfg(
            agent_cfg("Anymal", "ecpo", task).cpu, "ecpo", usual | changes, True, None, agent_dict
        ) | {"device": "cpu"}

    cfg = cfg_with({})
    weights, idle = learned(cfg), []
    assert len(flattened(cfg)) > 75
    for key, value in flattened(cfg).items():
        if key in WITH_OWN_TESTS.split():
            continue
        changes = {f"agent.{key}": str(another(key, value))}
        if error := next((error for end, error in REFUSED.items() if key.endswith(end)), None):
            with pytest.raises(InputError, match=error):
                learned(cfg_with(changes))
        elif learned(cfg_with(changes)) == weights:
            idle.append(key)
    assert idle == []
