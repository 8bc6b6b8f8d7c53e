# The off-policy baselines beside PPO on Anymal. See docs/results.md.
tasks: Isaac-SAPG-Anymal
seeds: 0
device: cpu

variants:
  default:
    algorithms: [sac, pql, flash_sac]
    max_env_steps: 1e6
  longer:
    algorithms: [ppo, cem_rl]
    max_env_steps: 2.5e6
