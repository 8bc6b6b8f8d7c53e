"""Config of the in-hand tasks."""

from __future__ import annotations

from math import pi

from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg, RigidObjectCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors import JointWrenchSensorCfg
from isaaclab.sim import SimulationCfg
from isaaclab.utils import configclass
from isaaclab_tasks.utils import preset
from scipy.spatial.transform import Rotation

from isaaclab_sapg.algorithms.registry import PAPER_ENVS
from isaaclab_sapg.assets.object_files import find_object_files
from isaaclab_sapg.core.validation import check_settings
from isaaclab_sapg.physics.presets import by_engine, joint_friction, speed_limited
from isaaclab_sapg.tasks.common import scene_cfg
from isaaclab_sapg.tasks.common.env_cfg import TaskEnvCfg
from isaaclab_sapg.tasks.common.presets import aid, sized
from isaaclab_sapg.tasks.common.randomization_cfg import DomainRandomizationCfg
from isaaclab_sapg.tasks.common.shaping import ShapingCfg
from isaaclab_sapg.video.cfg import VideoCameraCfg

_LAYOUT = {"num_envs": sized(paper=PAPER_ENVS, cpu=960, unaided=384), "env_spacing": 1.5}
_SHADOW_TORQUES = {
    "WRJ1": 4.785, "WRJ0": 2.175, ".FJ[2-4]": 0.9, ".FJ1": 0.7245, "THJ4": 2.372, "THJ3": 1.45, "THJ[12]": 0.99,
    "THJ0": 0.81,
}  # fmt: skip


def _mounted(axes: str, angles: tuple[float, ...], joint_pos: dict[str, float]) -> ArticulationCfg.InitialStateCfg:
    turn = tuple(Rotation.from_euler(axes, angles).as_quat().tolist())
    return ArticulationCfg.InitialStateCfg(pos=(0.0, 0.0, 0.5), rot=turn, joint_pos=joint_pos)


@configclass
class ShadowSceneCfg(InteractiveSceneCfg):
    ground: AssetBaseCfg = scene_cfg.GROUND_CFG
    robot: ArticulationCfg = scene_cfg.robot(
        "shadow.SHADOW_HAND",
        self_collision=True,
        init_state=_mounted("XZ", (pi / 2, pi), {".*": 0.0}),
        actuators={
            "motors": ImplicitActuatorCfg(
                joint_names_expr=[f"robot0_{joint}" for joint in _SHADOW_TORQUES],
                stiffness={"robot0_WRJ.": 5.0, "robot0_(.F|TH)J.": 1.0},
                damping={"robot0_WRJ.": 0.5, "robot0_(.F|TH)J.": 0.1},
                joint_effort_limit={f"robot0_{joint}": limit for joint, limit in _SHADOW_TORQUES.items()},
                joint_velocity_limit=100.0,
                armature=0.001,
                friction=joint_friction(0.001),
            ),
            "tendons": ImplicitActuatorCfg(
                joint_names_expr=["robot0_.FJ0"],
                stiffness=0.0,
                damping=0.1,
                joint_effort_limit=0.7245,
                joint_velocity_limit=100.0,
                armature=0.001,
                friction=joint_friction(0.001),
            ),
        },
    )
    object: RigidObjectCfg = scene_cfg.cube("Object", 0.05, 567.0, (0.0, -0.39, 0.6))
    wrenches: JointWrenchSensorCfg = JointWrenchSensorCfg(prim_path="{ENV_REGEX_NS}/Robot")


@configclass
class AllegroSceneCfg(InteractiveSceneCfg):
    ground: AssetBaseCfg = scene_cfg.GROUND_CFG
    robot: ArticulationCfg = scene_cfg.robot(
        "allegro.ALLEGRO_HAND",
        self_collision=True,
        init_state=_mounted("YXZ", (pi, 0.47 * pi, 0.25 * pi), {"thumb_joint_0": 0.28}),
        actuators={
            "motors": ImplicitActuatorCfg(
                joint_names_expr=[".*"],
                stiffness=3.0,
                **speed_limited(damping=0.1, torque=0.5, speed=6.283),
                # MuJoCo adds damping times the time step, 0.0008, even while the torque is at its limit.
                armature=by_engine(0.0002, 0.001),
                friction=joint_friction(0.01),
            )
        },
    )
    object: RigidObjectCfg = scene_cfg.cube("Object", 0.065, 400.0, (0.0, -0.2, 0.56))


@configclass
class RewardCfg:
    """Weights per step."""

    distance: float = -10.0
    """Per metre from the cube to its place in the hand."""
    rotation: float = 1.0
    """Times 1 / (angle to the goal + 0.1)."""
    action: float = -0.0002
    """Per squared action."""
    success: float = 250.0


@configclass
class InHandShapingCfg(ShapingCfg):
    turn: float = 50.0
    """Per radian by which the cube comes closer to the goal, while it is in the hand."""
    fall: float = -50.0
    scales: dict[str, float] = {"distance": 1.0, "rotation": 0.3, "success": 0.25}


@configclass
class InHandEnvCfg(TaskEnvCfg):
    """Turn a cube in the hand to one orientation after another."""

    student_observations: bool = False
    """Whether there is a group ``student`` too. It is turned on for a model that reads it."""
    domain_randomization: DomainRandomizationCfg | None = preset(default=None, randomized=DomainRandomizationCfg())
    """``presets=randomized`` turns it on."""
    object_files: list[str] | None = None
    """OBJ, STL, GLB or USD files in metres, or folders of them, to handle in place of the boxes."""

    clip_observations: float | None = 5.0

    rewards: RewardCfg = RewardCfg()
    shaping: ShapingCfg | None = aid(InHandShapingCfg())
    compact_observations: bool = aid(True, off=False)
    """Whether the policy sees the state in a form that a small network learns from sooner."""
    tolerance: float = 0.1
    """The largest angle to the goal that is a success [rad]."""
    fall_distance: float = 0.24
    """The episode ends when the cube is this far from its place [m]."""
    place_depth: float = 0.04
    """The cube's place in the hand is this far below its start [m]."""
    object_position_noise: float = 0.01
    """Half-width [m]."""
    joint_position_noise: float = 0.2
    """How far joints move from zero towards a uniformly random pose."""
    max_object_spin: float = 64.0
    """[rad/s]"""

    def validate_config(self) -> None:
        super().validate_config()
        check_settings("env", self, "tolerance fall_distance max_object_spin", above=0)
        check_settings("env", self, "object_position_noise joint_position_noise", least=0, most=1)
        if self.object_files is not None:
            find_object_files(self.object_files)
        is_shadow = isinstance(self.scene, ShadowSceneCfg)
        if self.compact_observations:
            self.observation_space = 103 if is_shadow else 81


@configclass
class ShadowHandEnvCfg(InHandEnvCfg):
    decimation: int = 2
    episode_length_s: float = 10.0
    action_space: int = 20
    observation_space: int = 211
    sim: SimulationCfg = scene_cfg.simulation(1 / 60, decimation=2, nconmax=64, njmax=256)
    scene: ShadowSceneCfg = ShadowSceneCfg(**_LAYOUT)
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(0.38, -0.72, 0.85), lookat=(-0.03, -0.33, 0.53), fov=34.0)


@configclass
class AllegroHandEnvCfg(InHandEnvCfg):
    decimation: int = 4
    episode_length_s: float = 20.0
    action_space: int = 16
    observation_space: int = 88
    sim: SimulationCfg = scene_cfg.simulation(1 / 30, decimation=4, nconmax=48, njmax=192)
    scene: AllegroSceneCfg = AllegroSceneCfg(**_LAYOUT)
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(0.4, -0.52, 0.85), lookat=(-0.03, -0.13, 0.52), fov=34.0)
