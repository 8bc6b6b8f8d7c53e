# The same iterations with more and more environments. See docs/results.md.
tasks: [Toy-Reacher, Toy-Regrasp]
seeds: [100, 101, 102, 103, 104, 105, 106]
grid: {env.scene.num_envs: [512, 2048, 8192, 24576]}

variants:
  default:
    algorithms: ppo
  papers:
    algorithms: [sapg, cpo]
    overrides: {agent.algorithm.latent_init_std: 1.0, agent.algorithm.pool_std_gradients: false}
