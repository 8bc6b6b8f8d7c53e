# CPO, table 1 and figure 2.
defaults: [paper, _self_]

tasks:
  - Isaac-SAPG-ShadowHand
  - Isaac-SAPG-AllegroHand
  - Isaac-SAPG-Regrasp
  - Isaac-SAPG-Reorient
  - Isaac-SAPG-Throw
  - Isaac-SAPG-TwoArm-Reorient
max_env_steps: 2e10

variants:
  default:
    algorithms: [ppo, sapg, cpo]
  6_agents:
    algorithms: pbt
    overrides: {agent.algorithm.num_policies: 6}
