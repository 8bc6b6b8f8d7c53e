# How soon the ensembles take off: the score after half of the task's budget. See docs/results.md.
tasks: Toy-Regrasp
seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109]
max_iterations: 75
overrides: {presets: paper}

variants:
  default:
    algorithms: [ppo, sapg, epo, cpo]
  close:
    algorithms: [sapg, epo, cpo]
    overrides: {agent.algorithm.latent_init_std: 0.1, agent.algorithm.pool_std_gradients: true}
