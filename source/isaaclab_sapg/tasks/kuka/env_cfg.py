"""Config of the Allegro-Kuka tasks."""

from __future__ import annotations

import isaaclab.sim as sim_utils
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg, RigidObjectCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sim.spawners.materials import RigidBodyMaterialBaseCfg
from isaaclab.utils import configclass, replace
from isaaclab_newton.sim.schemas import MujocoCollisionCfg, MujocoRigidBodyCfg, NewtonArticulationCfg
from isaaclab_physx.sim.schemas import PhysxArticulationCfg, PhysxCollisionCfg, PhysxRigidBodyCfg

from isaaclab_sapg.physics.presets import by_engine, physics_presets
from isaaclab_sapg.robots.kuka_allegro import KUKA_ALLEGRO
from isaaclab_sapg.robots.spawner_cfg import BuiltInRobotCfg
from isaaclab_sapg.tasks.common.env_cfg import GROUND_CFG, TaskEnvCfg, VideoCameraCfg
from isaaclab_sapg.tasks.common.presets import DEFAULT_DEVICE, sized
from isaaclab_sapg.validation import check_choice, check_range

from .objects import FAMILIES

CONTROL_DT = 1 / 60
_ARM_POSE = (-1.571, 1.571, 0.0, 1.376, 0.0, 1.485, 2.358)

_CONTACT = [
    # MuJoCo's default contact is so soft that a finger sinks centimetres into a 50 g box.
    MujocoCollisionCfg(solref=(CONTROL_DT, 1.0), solimp=(0.98, 0.995, 0.001, 0.5, 2.0)),
]
_PHYSX_CONTACT = [PhysxCollisionCfg(contact_offset=0.002, rest_offset=0.0)]
_COLLIDER = by_engine(*([sim_utils.UsdPhysicsCollisionCfg(), *contact] for contact in (_CONTACT, _PHYSX_CONTACT)))
_PHYSX_ITERATIONS = {"solver_position_iteration_count": 8, "solver_velocity_iteration_count": 0}
_PHYSX_BODY = PhysxRigidBodyCfg(max_depenetration_velocity=1000.0, **_PHYSX_ITERATIONS)
_PHYSX_LINK = replace(_PHYSX_BODY, disable_gravity=True, linear_damping=0.01, angular_damping=0.01)


@configclass
class KukaSceneCfg(InteractiveSceneCfg):
    ground: AssetBaseCfg = GROUND_CFG

    robot: ArticulationCfg = ArticulationCfg(
        prim_path="{ENV_REGEX_NS}/Robot",
        spawn=BuiltInRobotCfg(
            description="kuka_allegro.KUKA_ALLEGRO",
            rigid_props=by_engine([MujocoRigidBodyCfg(gravcomp=1.0)], [_PHYSX_LINK]),
            collision_props=by_engine(_CONTACT, _PHYSX_CONTACT),
            articulation_props=by_engine(
                [NewtonArticulationCfg(self_collision_enabled=False)],
                [PhysxArticulationCfg(enabled_self_collisions=False, **_PHYSX_ITERATIONS)],
            ),
        ),
        init_state=ArticulationCfg.InitialStateCfg(
            pos=(0.0, 0.8, 0.0),
            # The papers' hand pose is all zeros, which is outside this thumb joint's limits.
            joint_pos={f"iiwa7_joint_{i}": q for i, q in enumerate(_ARM_POSE, start=1)} | {"thumb_joint_0": 0.28},
        ),
        joint_ordering=[joint.name for joint in KUKA_ALLEGRO.hinges],
        actuators={
            "arm": ImplicitActuatorCfg(
                joint_names_expr=["iiwa7_joint_[1-7]"],
                stiffness=40.0,
                damping=5.0,
                joint_effort_limit=300.0,
                joint_velocity_limit=10.0,
                friction=0.025,
            ),
            "hand": ImplicitActuatorCfg(
                joint_names_expr=["(index|middle|ring|thumb)_joint_[0-3]"],
                stiffness=4.0,
                damping=0.5,
                armature=0.001,
                joint_effort_limit=0.35,
                joint_velocity_limit=6.283,
                friction={
                    "(index|middle|ring)_joint_0": 0.0524,
                    "(index|middle|ring)_joint_1": 0.015,
                    "(index|middle|ring)_joint_2": 0.0062,
                    "(index|middle|ring)_joint_3": 0.0227,
                    "thumb_joint_[0-3]": 0.035,
                },
            ),
        },
    )

    table: AssetBaseCfg = AssetBaseCfg(
        prim_path="{ENV_REGEX_NS}/Table",
        spawn=sim_utils.CuboidCfg(
            size=(0.475, 0.4, 0.3),
            collision_props=_COLLIDER,
            visual_material=sim_utils.PreviewSurfaceCfg(diffuse_color=(0.55, 0.38, 0.22)),
        ),
        init_state=AssetBaseCfg.InitialStateCfg(pos=(0.0, 0.0, 0.38)),
    )

    object: RigidObjectCfg = RigidObjectCfg(
        prim_path="{ENV_REGEX_NS}/Object",
        spawn=sim_utils.CuboidCfg(
            size=(0.05, 0.05, 0.05),
            rigid_props=by_engine(
                [sim_utils.UsdPhysicsRigidBodyCfg()], [sim_utils.UsdPhysicsRigidBodyCfg(), _PHYSX_BODY]
            ),
            mass_props=[sim_utils.MassCfg(density=400.0)],
            collision_props=_COLLIDER,
            visual_material=sim_utils.PreviewSurfaceCfg(diffuse_color=(0.03, 0.25, 0.9)),
        ),
        init_state=RigidObjectCfg.InitialStateCfg(pos=(0.0, 0.0, 0.63)),
    )
    """The unit cube. Each environment gets a copy that is stretched to one shape of the pool."""


@configclass
class RewardCfg:
    """Weights per step. They are not multiplied by the step's duration."""

    reach: float = 50.0
    """Per metre by which a fingertip beats its closest approach to the object, until the object is lifted."""
    lift: float = 20.0
    """Per metre of the object's height, until it is lifted."""
    lift_bonus: float = 300.0
    """Once, when the object is lifted."""
    progress: float = 200.0
    """Per metre by which the lifted object beats its closest approach to the goal."""
    goal: float = 1000.0
    """Per success, spread over the steps that a success takes."""
    arm_motion: float = -0.003
    """Per rad/s of each arm joint."""
    hand_motion: float = -0.0003
    """Per rad/s of each finger joint."""


@configclass
class GoalCfg:
    """Where goals are drawn, and what counts as reaching one."""

    lower: tuple[float, float, float] = (-0.4, 0.0, 0.68)
    upper: tuple[float, float, float] = (0.4, 0.35, 1.05)
    """Corners of the goal volume [m]."""
    keypoint_scale: float = 1.5
    """Keypoints are corners of the object enlarged by this factor. It enlarges the tolerance too."""
    steps_per_success: int = 1
    """Steps within tolerance that make a success. They need not be consecutive."""
    max_successes: int = 50
    """The episode ends after this many."""


@configclass
class CurriculumCfg:
    """The success tolerance, shared by all environments."""

    initial_tolerance: float = 0.075
    final_tolerance: float = 0.01
    """[m], before the keypoint scale."""
    factor: float = 0.9
    """What one change multiplies the tolerance by."""
    interval: int = 3000
    """Fewest control steps between changes."""
    required_successes: float = 3.0
    """Mean successes in the last episode of all environments that earns a change."""


@configclass
class RandomForceCfg:
    """Pushes on the object."""

    scale: float = 2.0
    """Standard deviation of each component, per unit of the object's mass [m/s^2]."""
    probability_range: tuple[float, float] = (0.001, 0.1)
    """Each episode draws its chance per step of a new push from this range, log-uniformly."""
    decay: float = 0.99
    decay_interval: float = 0.08
    """A push shrinks by ``decay`` in this time [s]."""


@configclass
class ResetCfg:
    """The spread of initial states."""

    object_position_noise: tuple[float, float, float] = (0.1, 0.1, 0.02)
    """Half-widths [m]."""
    joint_position_noise: float = 0.1
    """How far joints move from the default pose towards a uniformly random one."""
    joint_velocity_noise: float = 0.5
    """Half-width [rad/s]."""


@configclass
class ReorientEnvCfg(TaskEnvCfg):
    """Pick a box up and bring it to one pose after another."""

    decimation: int = 2
    episode_length_s: float = 10.0
    """The time allowed for each goal [s]."""
    is_finite_horizon: bool = True
    """The policy sees the clock, so a time-out is a true end."""
    action_space: int = 23
    observation_space: int = 117

    sim: sim_utils.SimulationCfg = sim_utils.SimulationCfg(
        device=DEFAULT_DEVICE,
        dt=CONTROL_DT / 2,
        render_interval=2,
        physics=physics_presets(nconmax=48, njmax=192),
        physics_material=RigidBodyMaterialBaseCfg(static_friction=1.0, dynamic_friction=1.0),
    )
    scene: KukaSceneCfg = KukaSceneCfg(num_envs=sized(paper=24_576, cpu=384), env_spacing=2.5)
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(1.3, -1.05, 1.25), lookat=(0.0, 0.2, 0.66), fov=36.0)

    rewards: RewardCfg = RewardCfg()
    goal: GoalCfg = GoalCfg()
    curriculum: CurriculumCfg = CurriculumCfg()
    random_force: RandomForceCfg = RandomForceCfg()
    reset: ResetCfg = ResetCfg()

    object_families: list[str] = list(FAMILIES)
    """Which of ``cube``, ``small``, ``big`` and ``sticks`` make up the pool of shapes."""
    arm_speed: float = 10.0
    """How fast a full action moves an arm joint's target [rad/s]."""
    lift_height: float = 0.1
    """How far above its nominal start the object counts as lifted [m]."""
    fall_height: float = 0.1
    """The episode ends when the object is below this [m]."""
    max_fingertip_distance: float = 1.5
    """The episode ends when a fingertip is further from the object [m]."""
    max_object_spin: float = 64.0
    """[rad/s]. MuJoCo Warp has no such limit, and a box that tumbles much faster gains energy until it diverges."""
    clip_observations: float = 10.0

    def validate_config(self) -> None:
        super().validate_config()
        for name in ("robot", "object"):
            if getattr(self.scene, name) is None:
                raise ValueError(f"The task needs env.scene.{name}.")
        if not self.object_families:
            raise ValueError(f"env.object_families is empty. Choose from: {', '.join(FAMILIES)}.")
        for family in self.object_families:
            check_choice("env.object_families", family, FAMILIES)
        for name in ("arm_speed", "lift_height", "max_fingertip_distance", "max_object_spin", "clip_observations"):
            check_range(f"env.{name}", getattr(self, name), above=0)
        goal, curriculum, force, reset = self.goal, self.curriculum, self.random_force, self.reset
        for lower, upper in zip(goal.lower, goal.upper, strict=True):
            check_range("env.goal.upper", upper, least=lower)
        check_range("env.goal.keypoint_scale", goal.keypoint_scale, above=0)
        check_range("env.goal.steps_per_success", goal.steps_per_success, least=1)
        check_range("env.goal.max_successes", goal.max_successes, least=1)
        check_range("env.curriculum.final_tolerance", curriculum.final_tolerance, above=0)
        check_range("env.curriculum.initial_tolerance", curriculum.initial_tolerance, least=curriculum.final_tolerance)
        check_range("env.curriculum.factor", curriculum.factor, above=0, most=1)
        check_range("env.curriculum.interval", curriculum.interval, least=1)
        check_range("env.curriculum.required_successes", curriculum.required_successes, least=0)
        check_range("env.random_force.scale", force.scale, least=0)
        check_range("env.random_force.probability_range[0]", force.probability_range[0], above=0, most=1)
        low, high = force.probability_range
        check_range("env.random_force.probability_range[1]", high, least=low, most=1)
        check_range("env.random_force.decay", force.decay, least=0, most=1)
        check_range("env.random_force.decay_interval", force.decay_interval, above=0)
        check_range("env.reset.object_position_noise", min(reset.object_position_noise), least=0)
        check_range("env.reset.joint_position_noise", reset.joint_position_noise, least=0, most=1)
        check_range("env.reset.joint_velocity_noise", reset.joint_velocity_noise, least=0)
