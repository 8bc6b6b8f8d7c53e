# One long run of the flagship task without a GPU. See docs/results.md.
tasks: Isaac-SAPG-Reorient
algorithms: sapg
seeds: 0
max_env_steps: 3e7
num_envs: 1024
device: cpu
flags: [--keep_last, 3]
