# Every on-policy algorithm on the toy tasks, with the settings that were tuned for PPO. See docs/results.md.
tasks: [Toy-Pendulum, Toy-Reacher, Toy-MountainCar, Toy-SwingUp, Toy-Trap, Toy-Regrasp, Toy-Throw]
seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109]
overrides: {presets: paper}

variants:
  default:
    algorithms: [ppo, sapg, epo, cpo]
  # At their default pace, these two would replace no policy within the budgets.
  quick_generations:
    algorithms: ecpo
    overrides: {agent.algorithm.evolution: {warmup: 10, interval: 10}}
  quick_rounds:
    algorithms: pbt
    overrides: {agent.algorithm.num_policies: 6, agent.pbt: {interval: 0, warmup: 0, grace: 0}}
  scouting:
    algorithms: sapg
    overrides: {agent.algorithm.scouting.strength: 0.7}
  scouting_alone:
    algorithms: ppo
    overrides: {agent.algorithm.scouting.strength: 0.4}
