sim:
  device: cpu
  dt: 0.008333333333333333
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
    num_substeps: 1
    collision_decimation: 0
    debug_mode: false
    use_cuda_graph: true
    deterministic_mode: not_guaranteed
    solver_cfg:
      class_type: isaaclab_sapg.physics.mujoco_cpu:NewtonMuJoCoCpuManager
      solver_type: mujoco_warp
      njmax: 192
      nconmax: 48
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
      impratio: 1.0
      cone: pyramidal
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
seed: 42
decimation: 2
is_finite_horizon: true
compute_final_obs: false
episode_length_s: 6.666666666666667
scene:
  class_type: isaaclab.scene.interactive_scene:InteractiveScene
  num_envs: 768
  env_spacing: 2.5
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
      rigid_props:
      - func: isaaclab.sim.schemas:apply_namespaced
        gravcomp: 1.0
        _usd_applied_schema: null
        _usd_namespace: mjc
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
        solmix: null
        solref:
        - 0.016666666666666666
        - 1.0
        _usd_applied_schema: null
        _usd_namespace: mjc
      activate_contact_sensors: false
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
      description: kuka_allegro.KUKA_ALLEGRO
    init_state:
      pos:
      - 0.0
      - 0.8
      - 0.0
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
        iiwa7_joint_1: -1.571
        iiwa7_joint_2: 1.571
        iiwa7_joint_3: 0.0
        iiwa7_joint_4: 1.376
        iiwa7_joint_5: 0.0
        iiwa7_joint_6: 1.485
        iiwa7_joint_7: 2.358
        thumb_joint_0: 0.28
      joint_vel:
        .*: 0.0
    collision_group: 0
    debug_vis: false
    disable_shape_checks: null
    articulation_root_prim_path: null
    soft_joint_pos_limit_factor: 1.0
    joint_ordering:
    - iiwa7_joint_1
    - iiwa7_joint_2
    - iiwa7_joint_3
    - iiwa7_joint_4
    - iiwa7_joint_5
    - iiwa7_joint_6
    - iiwa7_joint_7
    - index_joint_0
    - index_joint_1
    - index_joint_2
    - index_joint_3
    - middle_joint_0
    - middle_joint_1
    - middle_joint_2
    - middle_joint_3
    - ring_joint_0
    - ring_joint_1
    - ring_joint_2
    - ring_joint_3
    - thumb_joint_0
    - thumb_joint_1
    - thumb_joint_2
    - thumb_joint_3
    body_ordering: null
    actuators:
      arm:
        class_type: isaaclab.actuators.actuator_pd:ImplicitActuator
        joint_names_expr:
        - iiwa7_joint_[1-7]
        actuator_effort_limit: null
        actuator_velocity_limit: null
        joint_effort_limit: 300.0
        joint_velocity_limit: 10.0
        effort_limit_sim: null
        velocity_limit_sim: null
        stiffness: 40.0
        damping: 5.0
        armature: null
        friction: 0.0
        dynamic_friction: null
        viscous_friction: null
        effort_limit: null
        velocity_limit: null
      hand:
        class_type: isaaclab.actuators.actuator_pd:ImplicitActuator
        joint_names_expr:
        - (index|middle|ring|thumb)_joint_[0-3]
        actuator_effort_limit: null
        actuator_velocity_limit: null
        joint_effort_limit: 0.35
        joint_velocity_limit: 6.283
        effort_limit_sim: null
        velocity_limit_sim: null
        stiffness: 2.0
        damping: 0.06429412700939041
        armature: 0.0001
        friction: 0.0
        dynamic_friction: null
        viscous_friction: 0.05570587299060958
        effort_limit: null
        velocity_limit: null
    actuator_value_resolution_debug_print: false
  table:
    class_type: isaaclab.assets.asset:Asset
    cloning_contexts: null
    prim_path: '{ENV_REGEX_NS}/Table'
    spawn:
      func: isaaclab.sim.spawners.shapes.shapes:spawn_cuboid
      visible: true
      semantic_tags: null
      copy_from_source: true
      spawn_path: null
      mass_props: null
      mass_props_create_if_missing: false
      rigid_props: null
      collision_props:
      - func: isaaclab.sim.schemas:apply_namespaced
        collision_enabled: null
        _usd_applied_schema: null
        _usd_namespace: physics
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
        solmix: null
        solref:
        - 0.016666666666666666
        - 1.0
        _usd_applied_schema: null
        _usd_namespace: mjc
      activate_contact_sensors: false
      visual_material_path: material
      visual_material:
        func: isaaclab.sim.spawners.materials.visual_materials:spawn_preview_surface
        visible: true
        semantic_tags: null
        copy_from_source: true
        spawn_path: null
        diffuse_color:
        - 0.55
        - 0.38
        - 0.22
        emissive_color:
        - 0.0
        - 0.0
        - 0.0
        roughness: 0.5
        metallic: 0.0
        opacity: 1.0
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
      size:
      - 0.475
      - 0.4
      - 0.3
    init_state:
      pos:
      - 0.0
      - 0.0
      - 0.38
      rot:
      - 0.0
      - 0.0
      - 0.0
      - 1.0
    collision_group: 0
    debug_vis: false
    disable_shape_checks: null
  object:
    class_type: isaaclab.assets.rigid_object.rigid_object:RigidObject
    cloning_contexts: null
    prim_path: '{ENV_REGEX_NS}/Object'
    spawn:
      func: isaaclab.sim.spawners.shapes.shapes:spawn_cuboid
      visible: true
      semantic_tags: null
      copy_from_source: true
      spawn_path: null
      mass_props:
      - func: isaaclab.sim.schemas:apply_namespaced
        mass: null
        density: 400.0
        _usd_applied_schema: null
        _usd_namespace: physics
      mass_props_create_if_missing: false
      rigid_props:
      - func: isaaclab.sim.schemas:apply_namespaced
        rigid_body_enabled: null
        kinematic_enabled: null
        _usd_applied_schema: null
        _usd_namespace: physics
      collision_props:
      - func: isaaclab.sim.schemas:apply_namespaced
        collision_enabled: null
        _usd_applied_schema: null
        _usd_namespace: physics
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
        solmix: null
        solref:
        - 0.016666666666666666
        - 1.0
        _usd_applied_schema: null
        _usd_namespace: mjc
      activate_contact_sensors: false
      visual_material_path: material
      visual_material:
        func: isaaclab.sim.spawners.materials.visual_materials:spawn_preview_surface
        visible: true
        semantic_tags: null
        copy_from_source: true
        spawn_path: null
        diffuse_color:
        - 0.03
        - 0.25
        - 0.9
        emissive_color:
        - 0.0
        - 0.0
        - 0.0
        roughness: 0.5
        metallic: 0.0
        opacity: 1.0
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
      size:
      - 0.05
      - 0.05
      - 0.05
    init_state:
      pos:
      - 0.0
      - 0.0
      - 0.63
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
    collision_group: 0
    debug_vis: false
    disable_shape_checks: null
events: null
observation_space: 114
num_observations: null
state_space: 0
num_states: null
observation_noise_model: null
action_space: 23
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
metric: successes
clip_observations: 10.0
clip_actions: 1.0
shaping:
  scales:
    reach: 0.0
    lift: 0.0
    lift_bonus: 0.0
    progress: 0.0
    goal: 0.05
  approach: 50.0
  touch: 50.0
  raising: 200.0
  carry: 60.0
  turn: 12.0
start_bank: null
video_camera:
  eye:
  - 1.3
  - -1.05
  - 1.25
  lookat:
  - 0.0
  - 0.2
  - 0.66
  follow: null
  floor_grid: true
  fov: 36.0
  resolution:
  - 1280
  - 720
  caption: true
  meshes: true
fell_back_to_cpu: false
student_observations: false
domain_randomization: null
object_files: null
rewards:
  reach: 50.0
  lift: 20.0
  lift_bonus: 300.0
  progress: 200.0
  goal: 1000.0
  arm_motion: -0.003
  hand_motion: -0.0003
goal:
  lower:
  - -0.4
  - 0.0
  - 0.68
  upper:
  - 0.4
  - 0.35
  - 1.05
  either_side: false
  oriented: false
  returns_object: true
  keypoint_scale: 1.5
  steps_per_success: 30
  max_successes: 50
curriculum:
  initial_tolerance: 0.075
  final_tolerance: 0.01
  factor: 0.9
  interval: 3000
  required_successes: 3.0
random_force:
  scale: 2.0
  probability_range:
  - 0.001
  - 0.1
  decay: 0.99
  decay_interval: 0.08
reset:
  object_position_noise:
  - 0.1
  - 0.1
  - 0.02
  object_side_offset: 0.0
  joint_position_noise: 0.1
  joint_velocity_noise: 0.5
object_families:
- cube
- small
- big
- sticks
arm_speed: 10.0
palm_control:
  speed: 0.7
  turn_speed: 3.0
  smoothing: 0.7
  grip_speed: 4.0
  finger_range: 0.3
  finger_smoothing: 0.9
compact_observations: true
reach_after_lift: false
lift_height: 0.1
fall_height: 0.1
max_fingertip_distance: null
max_object_spin: 64.0
