# One long run of the flagship task without a GPU. See docs/results.md.
tasks: Isaac-SAPG-Reorient
algorithms: sapg
seeds: 0
max_env_steps: 3e7
num_envs: 768
device: cpu
flags: [--keep_last, 3]
overrides:
  agent.actor.distribution_cfg.init_std: 0.5
  agent.algorithm: {entropy_scale: 0, num_learning_epochs: 3}
