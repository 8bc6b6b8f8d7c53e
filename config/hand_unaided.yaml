# The Shadow hand without aids: rsl_rl's PPO with the settings of Isaac Lab's own Shadow task, and SAPG with the paper's.
tasks: Isaac-SAPG-ShadowHand
device: cuda
overrides: {presets: paper}
variants:
  paper: {algorithms: sapg, max_env_steps: 3e8}
  isaac_lab:
    algorithms: stock
    num_envs: 8192
    max_env_steps: 1e8
    overrides:
      agent:
        num_steps_per_env: 16
        clip_actions: null
        init_at_random_ep_len: true
        actor.distribution_cfg.std_type: scalar
        algorithm: {num_mini_batches: 4, clip_param: 0.2, value_loss_coef: 1.0, entropy_coef: 0.005}
