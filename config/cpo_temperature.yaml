# CPO, figure 3 and table 2: SAPG against four values of λ_f, with β = 0.001 and no discriminator.
defaults: [paper, _self_]

tasks:
  - Isaac-SAPG-ShadowHand
  - Isaac-SAPG-Reorient
algorithms: cpo
max_env_steps: 5e9

variants:
  default:
    algorithms: sapg
  lambda_0.5:
    overrides: {agent.algorithm.coupling: {beta: 0.001, temperature: 0.5}}
  lambda_0.2:
    overrides: {agent.algorithm.coupling: {beta: 0.001, temperature: 0.2}}
  lambda_0.1:
    overrides: {agent.algorithm.coupling: {beta: 0.001, temperature: 0.1}}
  lambda_0.05:
    overrides: {agent.algorithm.coupling: {beta: 0.001, temperature: 0.05}}
