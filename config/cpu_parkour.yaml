# Parkour's robot learns to walk without a GPU. See docs/results.md.
tasks: Isaac-SAPG-Parkour
algorithms: sapg
seeds: 42
max_iterations: 700
device: cpu
overrides:
  agent.algorithm: {shared_trunk: false, entropy_scale: 0, desired_kl: 0.03, lam: 0.9, advantage_shift: nothing}
