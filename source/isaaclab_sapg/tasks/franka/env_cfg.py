"""Config of the Franka tasks."""

from __future__ import annotations

from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg, RigidObjectCfg
from isaaclab.controllers import OperationalSpaceControllerCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sim import SimulationCfg
from isaaclab.utils import configclass

from isaaclab_sapg.algorithms.registry import PAPER_ENVS
from isaaclab_sapg.core.validation import check_settings
from isaaclab_sapg.tasks.common import scene_cfg
from isaaclab_sapg.tasks.common.env_cfg import TaskEnvCfg
from isaaclab_sapg.tasks.common.presets import aid, sized
from isaaclab_sapg.tasks.common.shaping import ShapingCfg
from isaaclab_sapg.video.cfg import VideoCameraCfg
from isaaclab_sapg.video.markers import GOAL_COLOR

TABLE_TOP = 1.025
_LAYOUT = {"num_envs": sized(paper=PAPER_ENVS, cpu=384), "env_spacing": 2.5}
_ARM_POSE = (0.0, 0.1963, 0.0, -2.618, 0.0, 2.9416, 0.7854)


@configclass
class PushSceneCfg(InteractiveSceneCfg):
    ground: AssetBaseCfg = scene_cfg.GROUND_CFG
    robot: ArticulationCfg = scene_cfg.robot(
        "franka.FRANKA",
        init_state=ArticulationCfg.InitialStateCfg(
            pos=(-0.45, 0.0, TABLE_TOP + 0.1),
            joint_pos={f"panda_joint{i}": q for i, q in enumerate(_ARM_POSE, start=1)} | {"panda_finger_joint.": 0.035},
        ),
        actuators={
            "arm": ImplicitActuatorCfg(
                joint_names_expr=["panda_joint."],
                stiffness=0.0,
                damping=0.0,
                joint_effort_limit={"panda_joint[1-4]": 87.0, "panda_joint[5-7]": 12.0},
                joint_velocity_limit={"panda_joint[1-4]": 2.175, "panda_joint[5-7]": 2.61},
            ),
            "fingers": ImplicitActuatorCfg(
                joint_names_expr=["panda_finger_joint."],
                stiffness=5000.0,
                damping=100.0,
                joint_effort_limit=200.0,
                joint_velocity_limit=0.2,
                armature=1.0,  # MuJoCo's contacts are as soft as the bodies are light, and a finger weighs 15 g.
            ),
        },
    )
    table: AssetBaseCfg = scene_cfg.fixed_box("Table", (1.2, 1.2, 0.05), (0.0, 0.0, TABLE_TOP - 0.025))
    stand: AssetBaseCfg = scene_cfg.fixed_box("Stand", (0.2, 0.2, 0.1), (-0.5, 0.0, TABLE_TOP + 0.05), (0.1, 0.1, 0.1))
    object: RigidObjectCfg = scene_cfg.cube("Object", 0.05, 1000.0, (0.0, 0.0, TABLE_TOP + 0.025))


@configclass
class StackSceneCfg(PushSceneCfg):
    target: RigidObjectCfg = scene_cfg.cube("Target", 0.07, 1000.0, (0.2, 0.0, TABLE_TOP + 0.035), GOAL_COLOR)


@configclass
class StackRewardCfg:
    """Weights per step."""

    reach: float = 0.1
    lift: float = 1.5
    align: float = 2.0
    stack: float = 16.0
    """In place of all others, on the step that ends the episode."""


@configclass
class PushRewardCfg:
    """Weights per step. Only one term applies in a step."""

    closeness: float = 2.0
    success: float = 4.0
    """Per step that was left."""
    failure: float = 5.0
    """Times closeness - 1, when the cube is lifted or time is up."""


@configclass
class FrankaEnvCfg(TaskEnvCfg):
    """Move a cube on a table to a target, with operational-space control."""

    decimation: int = 2
    episode_length_s: float = 5.0
    action_space: int = 7
    observation_space: int = 19
    clip_observations: float | None = 5.0
    sim: SimulationCfg = scene_cfg.simulation(1 / 60, decimation=2, nconmax=64, njmax=256)
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(0.75, -1.3, 1.8), lookat=(-0.12, 0.0, 1.3), fov=38.0)

    controller: OperationalSpaceControllerCfg = OperationalSpaceControllerCfg(
        target_types=["pose_rel"],
        inertial_dynamics_decoupling=True,
        motion_stiffness_task=150.0,
        nullspace_control="position",
        nullspace_stiffness=10.0,
    )
    compact_observations: bool = aid(True, off=False)
    """Whether the policy sees the state in a form that a small network learns from sooner."""
    teacher: bool = aid(True, off=False)
    """Whether there is a group ``teacher``, with what a scripted controller would do."""
    max_offset: tuple[float, float] = (0.1, 0.5)
    """How far a full action puts the hand's target from the hand [m, rad]."""
    lift_height: float = 0.09
    """The cube counts as lifted when its centre is this far above the table [m]."""
    joint_position_noise: float = 0.25
    position_noise: float = 0.25
    yaw_noise: float = 0.785
    """Half-widths for the arm's joints [rad], and for the cube's and the target's place [m] and turn [rad]."""
    min_separation: float = 0.17
    """Between the cube and the target at the start [m]."""

    def validate_config(self) -> None:
        super().validate_config()
        check_settings("env", self, "max_offset lift_height position_noise controller.motion_stiffness_task", above=0)
        check_settings("env", self, "joint_position_noise yaw_noise controller.nullspace_stiffness", least=0)
        check_settings("env", self, "min_separation", least=0, most=self.position_noise)
        if self.compact_observations:
            self.observation_space = 27


@configclass
class FrankaStackEnvCfg(FrankaEnvCfg):
    """Put the cube on a larger one, and let go."""

    scene: StackSceneCfg = StackSceneCfg(**_LAYOUT)
    rewards: StackRewardCfg = StackRewardCfg()
    shaping: ShapingCfg | None = aid(ShapingCfg(scales={"stack": 25.0}))
    """In the task's own reward, five steps with the cube held over the other earn more than letting go."""


@configclass
class FrankaPushEnvCfg(FrankaEnvCfg):
    """Slide the cube onto a spot."""

    scene: PushSceneCfg = PushSceneCfg(**_LAYOUT)
    rewards: PushRewardCfg = PushRewardCfg()
    min_separation: float = 0.141
    tolerance: float = 0.005
    """The horizontal distance to the spot below which the cube has arrived [m]."""

    def validate_config(self) -> None:
        super().validate_config()
        check_settings("env", self, "tolerance", above=0)
