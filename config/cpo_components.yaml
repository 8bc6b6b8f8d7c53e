# CPO, appendix A.5: the whole method, without the discriminator's reward, and without the coupling.
defaults: [paper, _self_]

tasks:
  - Isaac-SAPG-ShadowHand
  - Isaac-SAPG-AllegroHand
algorithms: cpo
max_env_steps: 2e10

variants:
  default:
  no_discriminator:
    overrides: {agent.algorithm.discriminator.reward_scale: 0}
  no_coupling:
    overrides: {agent.algorithm.coupling.beta: 0}
