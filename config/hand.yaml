# PPO, SAPG and CPO on the Shadow hand, with the aids and PPO's settings. A minibatch has 4,096 rows.
tasks: Isaac-SAPG-ShadowHand
algorithms: [ppo, sapg, cpo]
seeds: [0, 1, 2]
max_env_steps: 6e7
num_envs: 4096
device: cuda
overrides: {presets: cpu, agent.algorithm.num_mini_batches: 16, agent.save_interval: 25}
variants:
  default:
  no_shaping: {algorithms: ppo, seeds: 0, overrides: {env.shaping: none}}
  no_compact: {algorithms: ppo, seeds: 0, overrides: {env.compact_observations: false}}
