# EPO, figure 4a: the population's size, in 24,576 environments.
# A ranking waits for about one episode from each of an agent's environments.
defaults: [paper, _self_]

tasks: Isaac-SAPG-Reorient
algorithms: epo
max_env_steps: 5e9

variants:
  8_agents:
    overrides:
      agent.algorithm: {num_policies: 8, evolution.min_episodes: 3072}
  16_agents:
    overrides:
      agent.algorithm: {num_policies: 16, evolution.min_episodes: 1536}
  32_agents:
    overrides:
      agent.algorithm: {num_policies: 32, evolution.min_episodes: 768}
  64_agents:
    overrides:
      agent.algorithm: {num_policies: 64, evolution.min_episodes: 384}
