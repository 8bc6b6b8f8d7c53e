# CPO's comparison on the Franka and locomotion tasks, without PBT.
defaults: [paper, _self_]

tasks:
  - Isaac-SAPG-FrankaPush
  - Isaac-SAPG-FrankaStack
  - Isaac-SAPG-Anymal
  - Isaac-SAPG-Humanoid
algorithms: [ppo, sapg, cpo]
max_env_steps: 5e9
