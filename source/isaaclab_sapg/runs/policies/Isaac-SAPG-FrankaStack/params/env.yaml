compact_observations: true
teacher: true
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
seed: 0
decimation: 2
is_finite_horizon: false
compute_final_obs: false
episode_length_s: 5.0
scene:
  class_type: isaaclab.scene.interactive_scene:InteractiveScene
  num_envs: 384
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
        self_collision_enabled: false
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
      description: franka.FRANKA
    init_state:
      pos:
      - -0.45
      - 0.0
      - 1.125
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
        panda_joint1: 0.0
        panda_joint2: 0.1963
        panda_joint3: 0.0
        panda_joint4: -2.618
        panda_joint5: 0.0
        panda_joint6: 2.9416
        panda_joint7: 0.7854
        panda_finger_joint.: 0.035
      joint_vel:
        .*: 0.0
    collision_group: 0
    debug_vis: false
    disable_shape_checks: null
    articulation_root_prim_path: null
    soft_joint_pos_limit_factor: 1.0
    joint_ordering:
    - panda_joint1
    - panda_joint2
    - panda_joint3
    - panda_joint4
    - panda_joint5
    - panda_joint6
    - panda_joint7
    - panda_finger_joint1
    - panda_finger_joint2
    body_ordering: null
    actuators:
      arm:
        class_type: isaaclab.actuators.actuator_pd:ImplicitActuator
        joint_names_expr:
        - panda_joint.
        actuator_effort_limit: null
        actuator_velocity_limit: null
        joint_effort_limit:
          panda_joint[1-4]: 87.0
          panda_joint[5-7]: 12.0
        joint_velocity_limit:
          panda_joint[1-4]: 2.175
          panda_joint[5-7]: 2.61
        effort_limit_sim: null
        velocity_limit_sim: null
        stiffness: 0.0
        damping: 0.0
        armature: null
        friction: null
        dynamic_friction: null
        viscous_friction: null
        effort_limit: null
        velocity_limit: null
      fingers:
        class_type: isaaclab.actuators.actuator_pd:ImplicitActuator
        joint_names_expr:
        - panda_finger_joint.
        actuator_effort_limit: null
        actuator_velocity_limit: null
        joint_effort_limit: 200.0
        joint_velocity_limit: 0.2
        effort_limit_sim: null
        velocity_limit_sim: null
        stiffness: 5000.0
        damping: 100.0
        armature: 1.0
        friction: null
        dynamic_friction: null
        viscous_friction: null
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
      - 1.2
      - 1.2
      - 0.05
    init_state:
      pos:
      - 0.0
      - 0.0
      - 0.9999999999999999
      rot:
      - 0.0
      - 0.0
      - 0.0
      - 1.0
    collision_group: 0
    debug_vis: false
    disable_shape_checks: null
  stand:
    class_type: isaaclab.assets.asset:Asset
    cloning_contexts: null
    prim_path: '{ENV_REGEX_NS}/Stand'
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
        - 0.1
        - 0.1
        - 0.1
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
      - 0.2
      - 0.2
      - 0.1
    init_state:
      pos:
      - -0.5
      - 0.0
      - 1.075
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
        density: 1000.0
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
      - 1.0499999999999998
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
  target:
    class_type: isaaclab.assets.rigid_object.rigid_object:RigidObject
    cloning_contexts: null
    prim_path: '{ENV_REGEX_NS}/Target'
    spawn:
      func: isaaclab.sim.spawners.shapes.shapes:spawn_cuboid
      visible: true
      semantic_tags: null
      copy_from_source: true
      spawn_path: null
      mass_props:
      - func: isaaclab.sim.schemas:apply_namespaced
        mass: null
        density: 1000.0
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
        - 0.1
        - 0.85
        - 0.25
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
      - 0.07
      - 0.07
      - 0.07
    init_state:
      pos:
      - 0.2
      - 0.0
      - 1.0599999999999998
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
observation_space: 27
num_observations: null
state_space: 0
num_states: null
observation_noise_model: null
action_space: 7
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
    stack: 25.0
start_bank: null
video_camera:
  eye:
  - 0.75
  - -1.3
  - 1.8
  lookat:
  - -0.12
  - 0.0
  - 1.3
  follow: null
  floor_grid: true
  fov: 38.0
  resolution:
  - 1280
  - 720
  caption: true
  meshes: true
fell_back_to_cpu: false
controller:
  class_type: isaaclab.controllers.operational_space:OperationalSpaceController
  target_types:
  - pose_rel
  motion_control_axes_task:
  - 1
  - 1
  - 1
  - 1
  - 1
  - 1
  contact_wrench_control_axes_task:
  - 0
  - 0
  - 0
  - 0
  - 0
  - 0
  inertial_dynamics_decoupling: true
  partial_inertial_dynamics_decoupling: false
  inertia_conditioning_thresholds:
  - 1.0e-05
  - 0.0001
  gravity_compensation: false
  impedance_mode: fixed
  motion_stiffness_task: 150.0
  motion_damping_ratio_task:
  - 1.0
  - 1.0
  - 1.0
  - 1.0
  - 1.0
  - 1.0
  motion_stiffness_limits_task:
  - 0
  - 1000
  motion_damping_ratio_limits_task:
  - 0
  - 100
  contact_wrench_stiffness_task: null
  nullspace_control: position
  nullspace_stiffness: 10.0
  nullspace_damping_ratio: 1.0
max_offset:
- 0.1
- 0.5
lift_height: 0.09
joint_position_noise: 0.25
position_noise: 0.25
yaw_noise: 0.785
min_separation: 0.17
rewards:
  reach: 0.1
  lift: 1.5
  align: 2.0
  stack: 16.0
