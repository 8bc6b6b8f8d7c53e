"""Small runners of the off-policy learners and of distillation."""

import torch

from isaaclab_sapg import EnsembleRunner, to_ensemble
from tests.support.toy import ToyEnv, ppo_cfg

OFF_POLICY = ["sac", "pql", "flash_sac", "cem_rl"]


def off_policy_cfg(algo, privileged=False, **keys):
    small = {"batch_size": 32, "replay_size": 1000, "warmup_steps": 8}
    if algo == "cem_rl":
        small |= {"num_policies": 5, "cem": {"generation_steps": 8, "critic_updates": 4, "actor_updates": 2}}
    else:
        small |= {"updates_per_step": 1}
    cfg = to_ensemble(ppo_cfg(privileged=privileged) | {"clip_actions": 1.0}, algo, **small | keys)
    return cfg | {role: {"hidden_dims": [32, 32]} for role in ("actor", "critic")}


def off_policy_runner(algo, env=None, log_dir=None, seed=0, **keys):
    torch.manual_seed(seed)
    env = env or ToyEnv()
    return EnsembleRunner(env, off_policy_cfg(algo, **keys), log_dir and str(log_dir), env.device)
