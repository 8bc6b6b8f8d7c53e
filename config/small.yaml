# Four short runs that finish in a few minutes on a CPU.
tasks: [Isaac-SAPG-Anymal]
algorithms: [ppo, sapg]
seeds: [0, 1]
max_env_steps: 2e5
device: cpu
