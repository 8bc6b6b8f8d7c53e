# CPO, table 1 and figure 2, without PBT.
defaults: [paper, _self_]

tasks:
  - Isaac-SAPG-ShadowHand
  - Isaac-SAPG-AllegroHand
  - Isaac-SAPG-Regrasp
  - Isaac-SAPG-Reorient
  - Isaac-SAPG-Throw
  - Isaac-SAPG-TwoArm-Reorient
algorithms: [ppo, sapg, cpo]
max_env_steps: 2e10
