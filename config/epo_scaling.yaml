# EPO, figure 4b: more agents, with 384 environments each.
# Every run has as many iterations as 5e9 steps take in 24,576 environments.
defaults: [paper, _self_]

tasks: Isaac-SAPG-Reorient
algorithms: epo
max_iterations: 12716

variants:
  16_agents:
    num_envs: 6144
    overrides: {agent.algorithm.num_policies: 16}
  32_agents:
    num_envs: 12288
    overrides: {agent.algorithm.num_policies: 32}
  64_agents:
    num_envs: 24576
    overrides: {agent.algorithm.num_policies: 64}
  128_agents:
    num_envs: 49152
    overrides: {agent.algorithm.num_policies: 128}
