"""Distil an exported leader into a small student with rsl_rl's own runner. Only the task comes from isaaclab_sapg.

./isaaclab.sh -p examples/distill.py logs/finetune/policy_rsl_rl.pt logs/student
"""

import argparse
import sys
from pathlib import Path

import torch
from anymal import anymal, ppo_cfg
from rsl_rl.runners import DistillationRunner

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("teacher", type=Path, help="From finetune.py, or a run's exported/policy_rsl_rl.pt.")
parser.add_argument("folder")
parser.add_argument("--num_envs", type=int, default=512)
parser.add_argument("--iterations", type=int, default=100)
args = parser.parse_args()

sys.path.append(str(args.teacher.parent))  # For paper_models.py, if the export came with one.
leader = torch.load(args.teacher, weights_only=True)["infos"]
cfg = {
    "num_steps_per_env": 24,
    "save_interval": 50,
    "obs_groups": {"teacher": leader["obs_groups"]["actor"], "student": ["policy"]},
    "teacher": leader["actor"],
    "student": ppo_cfg()["actor"] | {"hidden_dims": [64]},
    "algorithm": {"class_name": "Distillation", "gradient_length": 4},
}

with anymal(args.num_envs) as env:
    runner = DistillationRunner(env, cfg, args.folder, env.device)
    runner.load(str(args.teacher))
    runner.learn(args.iterations, init_at_random_ep_len=True)
