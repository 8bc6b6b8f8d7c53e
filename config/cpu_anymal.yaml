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
variants:
  default:
  # Steps from epo towards sapg, to find which of their differences matters.
  fixed_clip: {algorithms: epo, overrides: {agent.algorithm.aggregation.clip: fixed}}
  gae: {algorithms: epo, overrides: {agent.algorithm.value_target: gae}}
  fixed_clip_gae:
    algorithms: epo
    overrides: {agent.algorithm.aggregation.clip: fixed, agent.algorithm.value_target: gae}
  8_policies: {algorithms: sapg, overrides: {agent.algorithm.num_policies: 8}}
