# CPO, appendix A.8: SAPG with and without the followers' entropy bonus.
defaults: [paper, _self_]

tasks:
  - Isaac-SAPG-ShadowHand
  - Isaac-SAPG-Regrasp
  - Isaac-SAPG-Reorient
algorithms: sapg
max_env_steps: 2e10

variants:
  entropy_0:
    overrides: {agent.algorithm.entropy_scale: 0}
  entropy_0.005:
    overrides: {agent.algorithm.entropy_scale: 0.005}
