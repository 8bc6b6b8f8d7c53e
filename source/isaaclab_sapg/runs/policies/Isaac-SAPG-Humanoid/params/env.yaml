sim:
  device: cpu
  dt: 0.0083
  gravity:
  - 0.0
  - 0.0
  - -9.81
  physics_prim_path: /physicsScene
  physics_material:
    func: isaaclab.sim.spawners.materials.physics_materials:spawn_rigid_body_material
    static_friction: 0.5
    dynamic_friction: 0.5
    restitution: 0.0
    density: null
    _usd_applied_schema: null
    _usd_field_exceptions: {}
    _usd_namespace: physics
  use_fabric: true
  render_interval: 2
  enable_scene_query_support: false
  use_newton_actuators: true
  physics:
    class_type: isaaclab_sapg.physics.mujoco_cpu:NewtonMuJoCoCpuManager
    launcher_type: null
    deterministic: false
    num_substeps: 2
    collision_decimation: 0
    debug_mode: false
    use_cuda_graph: true
    deterministic_mode: not_guaranteed
    solver_cfg:
      class_type: isaaclab_sapg.physics.mujoco_cpu:NewtonMuJoCoCpuManager
      solver_type: mujoco_warp
      njmax: 160
      nconmax: 32
      iterations: 100
      ls_iterations: 50
      solver: newton
      integrator: implicitfast
      use_mujoco_cpu: false
      disable_contacts: false
      disable_sensors: false
      default_actuator_gear: null
      actuator_gears: null
      update_data_interval: 1
      save_to_mjcf: null
      impratio: 10.0
      cone: elliptic
      ccd_iterations: 35
      enable_multiccd: false
      ls_parallel: false
      use_mujoco_contacts: true
      tolerance: 1.0e-06
      nccdmax: null
      num_threads: null
      fall_back: true
    soft_contact_cfg: null
    collision_cfg: null
    default_shape_cfg:
      margin: 0.0
      gap: 0.0
      ke: 2500.0
      kd: 100.0
      mu: 1.0
    load_visual_shapes: null
    bvh_constructor_geometry: cubql
    bvh_constructor_scene: sah
    bvh_constructor_gaussian: cubql
  create_stage_in_memory: false
  logging_level: WARNING
  save_logs_to_file: true
  log_dir: null
  visualizer_cfgs: []
  default_visualizer_cfg: null
ui_window_class_type: isaaclab.envs.ui.base_env_window:BaseEnvWindow
seed: 0
decimation: 2
is_finite_horizon: false
compute_final_obs: false
episode_length_s: 16.6
scene:
  class_type: isaaclab.scene.interactive_scene:InteractiveScene
  num_envs: 512
  env_spacing: 4.0
  lazy_sensor_update: true
  replicate_physics: true
  filter_collisions: true
  clone_in_fabric: false
  clone_cfg:
    clone_strategy: isaaclab.cloner.cloner_strategies:sequential
    clone_combinations: []
    clone_template: /World/envs/env_{}
    replicate_physics: true
  ground:
    class_type: isaaclab.assets.asset:Asset
    cloning_contexts: null
    prim_path: /World/ground
    spawn:
      func: isaaclab_sapg.tasks.common.ground:spawn_ground
      visible: true
      semantic_tags: null
      copy_from_source: true
      spawn_path: null
      usd_path: ''
      color: null
      size:
      - 100.0
      - 100.0
      physics_material:
        func: isaaclab.sim.spawners.materials.physics_materials:spawn_rigid_body_material
        static_friction: 1.0
        dynamic_friction: 1.0
        restitution: 0.0
        density: null
        _usd_applied_schema: null
        _usd_field_exceptions: {}
        _usd_namespace: physics
    init_state:
      pos:
      - 0.0
      - 0.0
      - 0.0
      rot:
      - 0.0
      - 0.0
      - 0.0
      - 1.0
    collision_group: -1
    debug_vis: false
    disable_shape_checks: null
  robot:
    class_type: isaaclab.assets.articulation.articulation:Articulation
    cloning_contexts: null
    prim_path: '{ENV_REGEX_NS}/Robot'
    spawn:
      func: isaaclab_sapg.assets.spawner:spawn_robot
      visible: true
      semantic_tags: null
      copy_from_source: true
      spawn_path: null
      mass_props: null
      deformable_props: null
      volume_deformable_props: null
      surface_deformable_props: null
      mass_props_create_if_missing: false
      rigid_props: null
      collision_props:
      - func: isaaclab_newton.sim.schemas:apply_mujoco_collision
        condim: null
        group: null
        priority: null
        solimp:
        - 0.98
        - 0.995
        - 0.001
        - 0.5
        - 2.0
        solmix: 1000000.0
        solref:
        - 0.005
        - 1.5
        _usd_applied_schema: null
        _usd_namespace: mjc
      activate_contact_sensors: true
      scale: null
      articulation_props:
      - func: isaaclab.sim.schemas:apply_namespaced
        self_collision_enabled: true
        _usd_applied_schema: NewtonArticulationRootAPI
        _usd_namespace: newton
      articulation_props_create_if_missing: false
      fix_root_link: null
      fixed_tendons_props: null
      spatial_tendons_props: null
      joint_drive_props: null
      joint_drive_props_create_if_missing: false
      ensure_drives_exist: false
      visual_material_path: material
      visual_material: null
      visual_material_bindings: {}
      physics_material_path: material
      physics_material:
        func: isaaclab.sim.spawners.materials.physics_materials:spawn_rigid_body_material
        static_friction: 1.0
        dynamic_friction: 1.0
        restitution: 0.0
        density: null
        _usd_applied_schema: null
        _usd_field_exceptions: {}
        _usd_namespace: physics
      usd_path: ''
      variants: null
      make_uninstanceable: false
      description: humanoid.HUMANOID
    init_state:
      pos:
      - 0.0
      - 0.0
      - 1.34
      rot:
      - 0.0
      - 0.0
      - 0.0
      - 1.0
      lin_vel:
      - 0.0
      - 0.0
      - 0.0
      ang_vel:
      - 0.0
      - 0.0
      - 0.0
      joint_pos:
        .*: 0.0
      joint_vel:
        .*: 0.0
    collision_group: 0
    debug_vis: false
    disable_shape_checks: null
    articulation_root_prim_path: null
    soft_joint_pos_limit_factor: 1.0
    joint_ordering:
    - abdomen_z
    - abdomen_y
    - abdomen_x
    - right_hip_x
    - right_hip_z
    - right_hip_y
    - right_knee
    - right_ankle_y
    - right_ankle_x
    - left_hip_x
    - left_hip_z
    - left_hip_y
    - left_knee
    - left_ankle_y
    - left_ankle_x
    - right_shoulder1
    - right_shoulder2
    - right_elbow
    - left_shoulder1
    - left_shoulder2
    - left_elbow
    body_ordering: null
    actuators:
      springs:
        class_type: isaaclab.actuators.actuator_pd:ImplicitActuator
        joint_names_expr:
        - .*
        actuator_effort_limit: null
        actuator_velocity_limit: null
        joint_effort_limit: 1000.0
        joint_velocity_limit: 100.0
        effort_limit_sim: null
        velocity_limit_sim: null
        stiffness:
          abdomen_z: 20.0
          abdomen_y|.*_hip_y: 20.0
          abdomen_x|.*_hip_[xz]|.*_shoulder.: 10.0
          .*_knee: 5.0
          .*_ankle_.|.*_elbow: 2.0
        damping:
          abdomen_z: 5.0
          abdomen_y|.*_hip_y: 5.0
          abdomen_x|.*_hip_[xz]|.*_shoulder.: 5.0
          .*_knee: 0.1
          .*_ankle_.|.*_elbow: 1.0
        armature:
          abdomen_z: 0.02
          abdomen_y|.*_hip_y: 0.01
          abdomen_x|.*_hip_[xz]|.*_shoulder.: 0.01
          .*_knee: 0.007
          .*_ankle_.|.*_elbow: 0.006
        friction: null
        dynamic_friction: null
        viscous_friction: null
        effort_limit: null
        velocity_limit: null
    actuator_value_resolution_debug_print: false
  wrenches:
    class_type: isaaclab.sensors.joint_wrench.joint_wrench_sensor:JointWrenchSensor
    cloning_contexts: []
    prim_path: '{ENV_REGEX_NS}/Robot'
    update_period: 0.0
    debug_vis: false
    convention: incoming_joint_frame
events: null
observation_space: 108
num_observations: null
state_space: 0
num_states: null
observation_noise_model: null
action_space: 21
num_actions: null
action_noise_model: null
rerender_on_reset: false
num_rerenders_on_reset: 0
wait_for_textures: true
xr: null
video_recorders:
- source: sensor:mirror
  output_dir: null
  fps: null
  video_length: 300
  video_interval: 10000
  step_offset: 0
  frame_stride: 2
  output_filename_prefix: clip
  depth_colormap_min: 0.1
  depth_colormap_max: 10.0
  keep_last_n_clips: null
viewer:
  eye:
  - 7.5
  - 7.5
  - 7.5
  lookat:
  - 0.0
  - 0.0
  - 0.0
  cam_prim_path: /OmniverseKit_Persp
  resolution:
  - 1280
  - 720
  origin_type: world
  env_index: 0
  asset_name: null
  body_name: null
revision: 3
metric: return
clip_observations: null
clip_actions: 1.0
shaping: null
start_bank: null
video_camera:
  eye:
  - 1.8
  - -3.0
  - 0.3
  lookat:
  - 0.0
  - 0.0
  - -0.4
  follow: robot
  floor_grid: true
  fov: 40.0
  resolution:
  - 1280
  - 720
  caption: true
  meshes: true
fell_back_to_cpu: false
gears:
  abdomen: 67.5
  hip_x: 45.0
  hip_z: 45.0
  hip_y: 135.0
  knee: 90.0
  ankle: 22.5
  shoulder: 67.5
  elbow: 45.0
rewards:
  progress: 1.0
  alive: 2.0
  upright: 0.1
  heading: 0.5
  action: -0.01
  power: -0.05
  joint_limits: -0.25
  fall: -1.0
target:
- 1000.0
- 0.0
- 0.0
fall_height: 0.8
joint_position_noise: 0.2
joint_velocity_noise: 0.1
