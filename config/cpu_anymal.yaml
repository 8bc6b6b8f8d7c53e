# Every algorithm, and rsl_rl's own PPO, with the same environment steps.
tasks: Isaac-SAPG-Anymal
algorithms: [stock, ppo, sapg, epo, cpo, ecpo]
seeds: [0, 1, 2]
max_env_steps: 5e6
device: cpu
# The softer footing with which the table in docs/results.md was measured. Remove these for the task's own.
overrides:
  env.sim.physics.num_substeps: 1
  env.scene.robot.spawn.collision_props: null
