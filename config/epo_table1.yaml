# EPO, table 1: the columns PPO, SAPG with 6 and with 64 agents, PBT with 8 and with 64, and EPO.
# The paper states a budget only for two arms. The other tasks keep their preset's.
defaults: [paper, _self_]

tasks:
  - Isaac-SAPG-Regrasp
  - Isaac-SAPG-Throw
  - Isaac-SAPG-Anymal
  - Isaac-SAPG-Parkour
  - Isaac-SAPG-Humanoid

variants:
  default:
    algorithms: [ppo, sapg, pbt, epo]
  64_agents:
    algorithms: [sapg, pbt]
    overrides: {agent.algorithm.num_policies: 64}
  # The paper's equations 4 and 6. Its figures come from the official code, which has the defaults' rules.
  equations:
    algorithms: epo
    overrides:
      agent.algorithm: {aggregation.clip: centered, value_target: n_step}
  two_arms:
    tasks: [Isaac-SAPG-TwoArm-Regrasp, Isaac-SAPG-TwoArm-Reorient, Isaac-SAPG-TwoArm-Reorient-Obstacle]
    algorithms: [ppo, sapg, pbt, epo]
    max_env_steps: 1e10
  two_arms_64_agents:
    tasks: ${variants.two_arms.tasks}
    algorithms: [sapg, pbt]
    max_env_steps: 1e10
    overrides: {agent.algorithm.num_policies: 64}
  two_arms_equations:
    tasks: ${variants.two_arms.tasks}
    algorithms: epo
    max_env_steps: 1e10
    overrides: ${variants.equations.overrides}
