# EPO, section 5.3: the three crossovers. The paper gives no budget, so this keeps the preset's.
defaults: [paper, _self_]

tasks: Isaac-SAPG-Reorient
algorithms: epo

variants:
  average:
    overrides: {agent.algorithm.evolution.crossover: average}
  uniform:
    overrides: {agent.algorithm.evolution.crossover: uniform}
  fitness_weighted:
    overrides: {agent.algorithm.evolution.crossover: fitness_weighted}
