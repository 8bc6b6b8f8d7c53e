# The same iterations with more and more environments. See docs/results.md.
tasks: [Toy-Reacher, Toy-Regrasp]
algorithms: [ppo, sapg, cpo]
seeds: [100, 101, 102, 103, 104, 105, 106]

variants:
  512_envs: {num_envs: 512}
  2048_envs: {num_envs: 2048}
  8192_envs: {num_envs: 8192}
  24576_envs: {num_envs: 24576}
