# Each family of algorithms on Gymnasium's Pendulum-v1. See docs/results.md.
tasks: Pendulum-v1
seeds: [0, 1, 2]
device: cpu

variants:
  default:
    algorithms: [sac, pql, flash_sac]
    max_env_steps: 22_528
  longer:
    algorithms: cem_rl
    max_env_steps: 294_912
  longest:
    algorithms: [ppo, sapg]
    max_env_steps: 499_712
