# PPO, SAPG and CPO on the Shadow hand, with the aids and PPO's settings. A run takes under an hour on one core.
tasks: Isaac-SAPG-ShadowHand
algorithms: [ppo, sapg, cpo]
seeds: [1, 2, 3]
max_env_steps: 1.5e7
device: cpu
