# The off-policy baselines beside PPO on Anymal. See docs/results.md.
tasks: Isaac-SAPG-Anymal
algorithms: [ppo, flash_sac, sac, pql, cem_rl]
seeds: 0
max_env_steps: 2.5e6
device: cpu
