# EPO, table 1: PPO, SAC, PQL, CEM-RL, SAPG with 6 and with 64 agents, PBT with 8 and with 64, and EPO.
# It gives no settings for the off-policy methods, so they have their authors'.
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
    algorithms: [ppo, sac, pql, sapg, pbt, epo]
  64_agents:
    algorithms: [sapg, pbt]
    overrides: {agent.algorithm.num_policies: 64}
  64_actors:
    algorithms: cem_rl
    overrides: {agent.algorithm.num_policies: 65} # The mean is one more.
  # The paper's equations 4 and 6. Its figures come from the official code, which has the defaults' rules.
  equations:
    algorithms: epo
    overrides:
      agent.algorithm: {aggregation.clip: centered, value_target: n_step}
  two_arms:
    tasks: [Isaac-SAPG-TwoArm-Regrasp, Isaac-SAPG-TwoArm-Reorient, Isaac-SAPG-TwoArm-Reorient-Obstacle]
    algorithms: [ppo, sac, pql, sapg, pbt, epo]
    max_env_steps: 1e10
  two_arms_64_agents:
    tasks: ${variants.two_arms.tasks}
    algorithms: [sapg, pbt]
    max_env_steps: 1e10
    overrides: {agent.algorithm.num_policies: 64}
  two_arms_64_actors:
    tasks: ${variants.two_arms.tasks}
    algorithms: cem_rl
    max_env_steps: 1e10
    overrides: ${variants.64_actors.overrides}
  two_arms_equations:
    tasks: ${variants.two_arms.tasks}
    algorithms: epo
    max_env_steps: 1e10
    overrides: ${variants.equations.overrides}
