"""Trains an ensemble on one of mjlab's tasks, with that task's own PPO settings. Run it again to resume.

Usage: python train_in_mjlab.py Mjlab-Cartpole-Balance --algo cpo
"""

import argparse
from dataclasses import asdict

import mjlab.tasks  # noqa: F401  Registers the tasks.
import torch
from mjlab.envs import ManagerBasedRlEnv
from mjlab.rl import RslRlVecEnvWrapper
from mjlab.tasks.registry import load_env_cfg, load_rl_cfg

from isaaclab_sapg import EnsembleRunner, to_ensemble

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("task")
parser.add_argument("--algo", default="sapg")
parser.add_argument("--num_envs", type=int, default=4096)
parser.add_argument("--iterations", type=int, default=300)
args = parser.parse_args()

device, folder = "cuda:0" if torch.cuda.is_available() else "cpu", f"logs/mjlab/{args.task}_{args.algo}"
env_cfg, ppo_cfg = load_env_cfg(args.task), load_rl_cfg(args.task)
env_cfg.scene.num_envs, env_cfg.seed = args.num_envs, ppo_cfg.seed
env = RslRlVecEnvWrapper(ManagerBasedRlEnv(env_cfg, device), clip_actions=ppo_cfg.clip_actions)

cfg = to_ensemble(asdict(ppo_cfg), args.algo) | {"logger": "tensorboard"}
runner = EnsembleRunner(env, cfg, folder, device)
if (done := runner.resume()) < args.iterations:
    runner.learn(args.iterations - done, init_at_random_ep_len=True)
runner.export_policy_to_onnx(folder)
