algo: sapg
seed: 0
device: cpu
num_steps_per_env: 24
init_at_random_ep_len: true
max_iterations: 800
empirical_normalization: {}
obs_groups:
  actor:
  - policy
  critic:
  - policy
clip_actions: 1.0
check_for_nan: false
save_interval: 50
experiment_name: humanoid_sapg
run_name: ''
logger: tensorboard
neptune_project: isaaclab
wandb_project: isaaclab
resume: false
load_run: .*
load_checkpoint: model_.*.pt
class_name: OnPolicyRunner
actor:
  class_name: MLPModel
  hidden_dims:
  - 256
  - 128
  - 64
  activation: elu
  obs_normalization: true
  distribution_cfg:
    class_name: GaussianDistribution
    init_std: 0.35
    std_range:
    - 1.0e-06
    - 1000000.0
    std_type: log
    learn_std: true
  obs_clip: 5.0
  zero_init_bias: true
  latent_layer: null
critic:
  class_name: MLPModel
  hidden_dims:
  - 256
  - 128
  - 64
  activation: elu
  obs_normalization: true
  distribution_cfg: null
  obs_clip: 5.0
  zero_init_bias: true
  latent_layer: null
algorithm:
  latent_init_std: 0.1
  pool_std_gradients: true
  class_name: isaaclab_sapg:Ensemble
  num_learning_epochs: 4
  num_mini_batches: 12
  clip_param: 0.2
  gamma: 0.98
  lam: 0.9
  value_loss_coef: 1.0
  entropy_coef: 0.002
  learning_rate: 0.0005
  max_grad_norm: 1.0
  optimizer: adam
  use_clipped_value_loss: false
  schedule: adaptive_epoch
  desired_kl: 0.03
  normalize_advantage_per_mini_batch: false
  use_mixed_precision: false
  grad_reduce_bucket_mb: 25.0
  rnd_cfg: null
  symmetry_cfg:
    data_augmentation_func: isaaclab_sapg.tasks.humanoid.symmetry:mirror
    use_data_augmentation: true
    use_mirror_loss: true
    mirror_loss_coeff: 2.0
  share_cnn_encoders: false
  reward_scale: 0.01
  value_normalization: true
  bounds_loss_coef: 0.005
  micro_batch_size: null
  value_target: gae
  advantage_shift: all
  num_policies: 6
  latent_dim: 32
  entropy_scale: 0.002
  shared_trunk: false
  shared_modules: []
  aggregation:
    weight: 1.0
    clip: fixed
    source: one
  coupling:
    beta: 0.0
    temperature: 0.2
    reverse_temperature: 0.0
    fraction: 1.0
  discriminator:
    reward_scale: 0.0
    hidden_dims:
    - 256
    - 128
  evolution:
    num_replaced: 0
    spread: 0.5
    warmup: 500
    interval: 50
    min_episodes: 384
    crossover: average
    mutation_std: 0.1
  scouting:
    strength: 0.0
    stall: 0.2
  imitation:
    weight: 0.0
    iterations: 300
  extensions: {}
torch_compile_mode: null
policy: {}
