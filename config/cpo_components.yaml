# CPO, appendix A.5: the whole method, without the discriminator's reward, and without the coupling.
# The rewards are the paper's. Our default is `no_discriminator`: see docs/algorithms.md.
defaults: [paper, _self_]

tasks:
  - Isaac-SAPG-ShadowHand
  - Isaac-SAPG-AllegroHand
algorithms: cpo
max_env_steps: 2e10

variants:
  no_discriminator:
  whole_shadow:
    tasks: Isaac-SAPG-ShadowHand
    overrides: {agent.algorithm.discriminator.reward_scale: 0.01}
  whole_allegro:
    tasks: Isaac-SAPG-AllegroHand
    overrides: {agent.algorithm.discriminator.reward_scale: 0.001}
  no_coupling_shadow:
    tasks: Isaac-SAPG-ShadowHand
    overrides: {agent.algorithm: {coupling.beta: 0, discriminator.reward_scale: 0.01}}
  no_coupling_allegro:
    tasks: Isaac-SAPG-AllegroHand
    overrides: {agent.algorithm: {coupling.beta: 0, discriminator.reward_scale: 0.001}}
