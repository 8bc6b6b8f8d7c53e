# Every algorithm, and rsl_rl's own PPO, with the same environment steps.
tasks: Isaac-SAPG-Anymal
algorithms: [stock, ppo, sapg, epo, cpo, ecpo]
seeds: [0, 1, 2]
max_env_steps: 5e6
device: cpu
