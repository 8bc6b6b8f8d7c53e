"""A small synthetic rsl_rl environment, and helpers that drive the learner by hand."""

import copy
import random

import numpy as np
import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict

from isaaclab_sapg import EnsembleRunner, to_ensemble

NETWORKS = ["mlp", "lstm", "gru"]
ALGOS = ["ppo", "sapg", "epo", "cpo", "ecpo"]
EVERYTHING = {
    "value_normalization": True,
    "discriminator": {"reward_scale": 0.01, "hidden_dims": [8]},
    "scouting": {"strength": 0.5},
    "evolution": {"warmup": 0, "interval": 2, "min_episodes": 1, "spread": 0.0},
}


class ToyEnv(VecEnv):
    """The best action is the first two entries of the observation. Episodes time out, or end at random."""

    num_actions = 2
    device = "cpu"
    step_dt = 0.5

    def __init__(self, num_envs=24, length=5, fall_rate=0.1, seed=0, device="cpu"):
        self.num_envs, self.max_episode_length, self.fall_rate, self.device = num_envs, length, fall_rate, device
        self.cfg = {}
        self.episode_length_buf = torch.zeros(num_envs, dtype=torch.long, device=device)
        self.rng = torch.Generator().manual_seed(seed)
        self.steps = 0
        self.extras = {}
        self.state = self._draw(5) * 2 - 1

    @property
    def unwrapped(self):
        return self

    def _draw(self, *shape):
        return torch.rand(self.num_envs, *shape, generator=self.rng).to(self.device)

    def get_observations(self):
        return TensorDict({"policy": self.state[:, :3], "secret": self.state[:, 3:]}, [self.num_envs])

    def reward(self, actions):
        return 1 - (actions - self.state[:, :2]).square().sum(1)

    def step(self, actions):
        rewards = self.reward(actions)
        self.steps += 1
        self.state = self._draw(5) * 2 - 1
        fell = self._draw() < self.fall_rate
        self.episode_length_buf = self.episode_length_buf + 1
        self.extras["time_outs"] = (self.episode_length_buf >= self.max_episode_length) & ~fell
        dones = fell | self.extras["time_outs"]
        self.episode_length_buf = self.episode_length_buf * ~dones
        return self.get_observations(), rewards, dones.long(), self.extras


class TaughtEnv(ToyEnv):
    """Has a teacher, who knows the best action."""

    def get_observations(self):
        return super().get_observations().set("teacher", self.state[:, :2])


def ppo_cfg(network="mlp", privileged=False, std_type="log", steps=8, model=None, **algorithm):
    """Return a config that stock rsl_rl accepts."""
    shape = {"class_name": "MLPModel", "hidden_dims": [32, 16], "activation": "elu", "obs_normalization": True}
    if network != "mlp":
        shape |= {"class_name": "RNNModel", "rnn_type": network, "rnn_hidden_dim": 16, "rnn_num_layers": 2}
    shape |= model or {}
    distribution = {"class_name": "GaussianDistribution", "init_std": 0.7, "std_type": std_type}
    return {
        "num_steps_per_env": steps,
        "save_interval": 100,
        "obs_groups": {"actor": ["policy"], "critic": ["policy", "secret"] if privileged else ["policy"]},
        "actor": {**shape, "distribution_cfg": distribution},
        "critic": copy.deepcopy(shape),
        "algorithm": {"class_name": "PPO", "num_learning_epochs": 2, "num_mini_batches": 2, "gamma": 0.9, **algorithm},
    }


def make_runner(algo="sapg", network="mlp", env=None, base=None, seed=0, log_dir=None, runner=EnsembleRunner, **keys):
    if algo == "epo":
        keys.setdefault("num_policies", 6)
    torch.manual_seed(seed)
    env = env or ToyEnv()
    return runner(env, to_ensemble(base or ppo_cfg(network), algo, **keys), log_dir and str(log_dir), env.device)


def collect(runner, finish=True):
    """Do what a runner does before `update`, and return the observation after the rollout."""
    alg, env = runner.alg, runner.env
    alg.train_mode()
    obs = env.get_observations()
    with torch.inference_mode():
        for _ in range(runner.cfg["num_steps_per_env"]):
            obs, rewards, dones, extras = env.step(alg.act(obs))
            alg.process_env_step(obs, rewards, dones, extras)
        if finish:
            alg.compute_returns(obs)
    return obs


def weights(runner):
    return copy.deepcopy(runner.alg.network.state_dict())


def action_error(policy, steps=10):
    """Return a policy's mean squared distance from the best action."""
    env, total = ToyEnv(64, seed=99), 0.0
    with torch.inference_mode():
        for _ in range(steps):
            _, rewards, dones, _ = env.step(policy(env.get_observations()))
            policy.reset(dones)
            total += 1 - rewards.mean().item()
    return total / steps


def minibatches(alg):
    return [piece.gather() for pieces in alg.minibatches for piece in pieces]


def plain(tree):
    """Return a checkpoint as values that `==` compares bit for bit."""
    if isinstance(tree, dict):
        return {key: plain(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [plain(value) for value in tree]
    return (tree.dtype, tree.shape, tree.cpu().numpy().tobytes()) if isinstance(tree, torch.Tensor) else tree


class ScriptedEnv(ToyEnv):
    """Calls `events[n]()` during its n-th step."""

    def __init__(self, events, **options):
        super().__init__(**options)
        self.events = events

    def step(self, actions):
        self.events.get(self.steps, lambda: None)()
        return super().step(actions)


class WindowEnv(ToyEnv):
    """Every episode starts from the same states and lasts 8 steps. Its noise is from the global generators."""

    def __init__(self, crash_at=None):
        super().__init__(length=8)
        self.start, self.crash_at = self.state, crash_at

    def step(self, actions):
        self.steps += 1
        if self.steps == self.crash_at:
            raise ZeroDivisionError
        rewards = self.reward(actions) + 0.01 * (random.random() + np.random.rand())
        self.episode_length_buf = (self.episode_length_buf + 1) % 8
        dones = self.episode_length_buf == 0
        self.state = self.start if dones.all() else (self.state.roll(1, 1) + actions[:, :1]).sin()
        return self.get_observations(), rewards, dones.long(), {"time_outs": dones}
