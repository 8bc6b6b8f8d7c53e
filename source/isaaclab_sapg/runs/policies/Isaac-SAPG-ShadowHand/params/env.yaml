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
      njmax: 256
      nconmax: 64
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
seed: null
decimation: 2
is_finite_horizon: false
compute_final_obs: false
episode_length_s: 10.0
scene:
  class_type: isaaclab.scene.interactive_scene:InteractiveScene
  num_envs: 960
  env_spacing: 1.5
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
      description: shadow.SHADOW_HAND
    init_state:
      pos:
      - 0.0
      - 0.0
      - 0.5
      rot:
      - 4.329780281177466e-17
      - -0.7071067811865475
      - 0.7071067811865476
      - 4.329780281177467e-17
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
    - robot0_WRJ1
    - robot0_WRJ0
    - robot0_FFJ3
    - robot0_FFJ2
    - robot0_FFJ1
    - robot0_FFJ0
    - robot0_MFJ3
    - robot0_MFJ2
    - robot0_MFJ1
    - robot0_MFJ0
    - robot0_RFJ3
    - robot0_RFJ2
    - robot0_RFJ1
    - robot0_RFJ0
    - robot0_LFJ4
    - robot0_LFJ3
    - robot0_LFJ2
    - robot0_LFJ1
    - robot0_LFJ0
    - robot0_THJ4
    - robot0_THJ3
    - robot0_THJ2
    - robot0_THJ1
    - robot0_THJ0
    body_ordering: null
    actuators:
      motors:
        class_type: isaaclab.actuators.actuator_pd:ImplicitActuator
        joint_names_expr:
        - robot0_WRJ1
        - robot0_WRJ0
        - robot0_.FJ[2-4]
        - robot0_.FJ1
        - robot0_THJ4
        - robot0_THJ3
        - robot0_THJ[12]
        - robot0_THJ0
        actuator_effort_limit: null
        actuator_velocity_limit: null
        joint_effort_limit:
          robot0_WRJ1: 4.785
          robot0_WRJ0: 2.175
          robot0_.FJ[2-4]: 0.9
          robot0_.FJ1: 0.7245
          robot0_THJ4: 2.372
          robot0_THJ3: 1.45
          robot0_THJ[12]: 0.99
          robot0_THJ0: 0.81
        joint_velocity_limit: 100.0
        effort_limit_sim: null
        velocity_limit_sim: null
        stiffness:
          robot0_WRJ.: 5.0
          robot0_(.F|TH)J.: 1.0
        damping:
          robot0_WRJ.: 0.5
          robot0_(.F|TH)J.: 0.1
        armature: 0.001
        friction: 0.0
        dynamic_friction: null
        viscous_friction: null
        effort_limit: null
        velocity_limit: null
      tendons:
        class_type: isaaclab.actuators.actuator_pd:ImplicitActuator
        joint_names_expr:
        - robot0_.FJ0
        actuator_effort_limit: null
        actuator_velocity_limit: null
        joint_effort_limit: 0.7245
        joint_velocity_limit: 100.0
        effort_limit_sim: null
        velocity_limit_sim: null
        stiffness: 0.0
        damping: 0.1
        armature: 0.001
        friction: 0.0
        dynamic_friction: null
        viscous_friction: null
        effort_limit: null
        velocity_limit: null
    actuator_value_resolution_debug_print: false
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
        density: 567.0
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
      - -0.39
      - 0.6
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
  wrenches:
    class_type: isaaclab.sensors.joint_wrench.joint_wrench_sensor:JointWrenchSensor
    cloning_contexts: []
    prim_path: '{ENV_REGEX_NS}/Robot'
    update_period: 0.0
    debug_vis: false
    convention: incoming_joint_frame
events: null
observation_space: 103
num_observations: null
state_space: 0
num_states: null
observation_noise_model: null
action_space: 20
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
clip_observations: 5.0
clip_actions: 1.0
shaping:
  scales:
    distance: 1.0
    rotation: 0.3
    success: 0.25
  turn: 50.0
  fall: -50.0
start_bank: null
video_camera:
  eye:
  - 0.38
  - -0.72
  - 0.85
  lookat:
  - -0.03
  - -0.33
  - 0.53
  follow: null
  floor_grid: true
  fov: 34.0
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
  distance: -10.0
  rotation: 1.0
  action: -0.0002
  success: 250.0
compact_observations: true
tolerance: 0.1
fall_distance: 0.24
place_depth: 0.04
object_position_noise: 0.01
joint_position_noise: 0.2
max_object_spin: 64.0
