# CPO's comparison on the Franka and locomotion tasks.
defaults: [paper, _self_]

tasks:
  - Isaac-SAPG-FrankaPush
  - Isaac-SAPG-FrankaStack
  - Isaac-SAPG-Anymal
  - Isaac-SAPG-Humanoid
max_env_steps: 5e9

variants:
  default:
    algorithms: [ppo, sapg, cpo]
  6_agents:
    algorithms: pbt
    overrides: {agent.algorithm.num_policies: 6}
