# CPO's table 2 in small: SAPG against four values of λ_f, and CPO with the paper's β and λ_f for this task.
tasks: Isaac-SAPG-AllegroHand
algorithms: cpo
seeds: 0
max_env_steps: 1.5e6
device: cpu
overrides: {presets: cpu_unaided}

variants:
  default:
    algorithms: [sapg, cpo]
  lambda_0.5:
    overrides: {agent.algorithm.coupling: {beta: 0.001, temperature: 0.5}}
  lambda_0.2:
    overrides: {agent.algorithm.coupling: {beta: 0.001, temperature: 0.2}}
  lambda_0.1:
    overrides: {agent.algorithm.coupling: {beta: 0.001, temperature: 0.1}}
  lambda_0.05:
    overrides: {agent.algorithm.coupling: {beta: 0.001, temperature: 0.05}}
