"""Train with rsl_rl's own PPO, and go on from its checkpoint as an ensemble.

./isaaclab.sh -p examples/finetune.py logs/finetune
"""

import argparse
from pathlib import Path

from anymal import anymal, ppo_cfg
from rsl_rl.runners import OnPolicyRunner

from isaaclab_sapg import EnsembleRunner, to_ensemble

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--num_envs", type=int, default=512)
parser.add_argument("--iterations", type=int, default=150)
args = parser.parse_args()

with anymal(args.num_envs) as env:
    stock = OnPolicyRunner(env, ppo_cfg(), str(args.folder / "ppo"), env.device)
    stock.learn(args.iterations, init_at_random_ep_len=True)

    ensemble = EnsembleRunner(env, to_ensemble(ppo_cfg(), "cpo"), args.folder / "cpo", env.device)
    ensemble.load(args.folder / "ppo" / f"model_{args.iterations - 1}.pt")  # All six policies are now that one.
    ensemble.learn(args.iterations)
    ensemble.export_policy_to_rsl_rl(args.folder)  # The leader, as policy_rsl_rl.pt.
