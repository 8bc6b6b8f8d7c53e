"""Config of the humanoid tasks."""

from __future__ import annotations

from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors import JointWrenchSensorCfg
from isaaclab.sim import SimulationCfg
from isaaclab.utils import configclass

from isaaclab_sapg.algorithms.registry import PAPER_ENVS
from isaaclab_sapg.core.validation import check_settings
from isaaclab_sapg.tasks.common import scene_cfg
from isaaclab_sapg.tasks.common.env_cfg import TaskEnvCfg
from isaaclab_sapg.tasks.common.presets import sized
from isaaclab_sapg.video.cfg import VideoCameraCfg

_LAYOUT = {"num_envs": sized(paper=PAPER_ENVS, cpu=512), "env_spacing": 4.0}
_SPRINGS = {  # stiffness, damping, armature
    "abdomen_z": (20.0, 5.0, 0.02),
    "abdomen_y|.*_hip_y": (20.0, 5.0, 0.01),
    "abdomen_x|.*_hip_[xz]|.*_shoulder.": (10.0, 5.0, 0.01),
    ".*_knee": (5.0, 0.1, 0.007),
    ".*_ankle_.|.*_elbow": (2.0, 1.0, 0.006),
}


def _humanoid(height: float) -> ArticulationCfg:
    """The drives are the joints' passive springs. A policy's torques are added to theirs."""
    stiffness, damping, armature = (dict(zip(_SPRINGS, x, strict=True)) for x in zip(*_SPRINGS.values(), strict=True))
    springs = ImplicitActuatorCfg(
        joint_names_expr=[".*"],
        stiffness=stiffness,
        damping=damping,
        armature=armature,
        joint_effort_limit=1000.0,
        joint_velocity_limit=100.0,
    )
    start = ArticulationCfg.InitialStateCfg(pos=(0.0, 0.0, height))
    return scene_cfg.robot("humanoid.HUMANOID", self_collision=True, init_state=start, actuators={"springs": springs})


@configclass
class HumanoidRunSceneCfg(InteractiveSceneCfg):
    ground: AssetBaseCfg = scene_cfg.GROUND_CFG
    robot: ArticulationCfg = _humanoid(1.5)


@configclass
class HumanoidSceneCfg(HumanoidRunSceneCfg):
    robot: ArticulationCfg = _humanoid(1.34)
    wrenches: JointWrenchSensorCfg = JointWrenchSensorCfg(prim_path="{ENV_REGEX_NS}/Robot")


@configclass
class HumanoidBaseCfg(TaskEnvCfg):
    action_space: int = 21
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(1.8, -3.0, 0.3), lookat=(0.0, 0.0, -0.4), follow="robot")

    gears: dict[str, float] = {}
    """The torque of a full action, by a part of the joints' names [N m]."""

    def validate_config(self) -> None:
        super().validate_config()
        check_settings("env", self, "gears", above=0)


@configclass
class RewardCfg:
    """Weights per step."""

    progress: float = 1.0
    """Per m/s towards the target."""
    alive: float = 2.0
    upright: float = 0.1
    heading: float = 0.5
    action: float = -0.01
    power: float = -0.05
    joint_limits: float = -0.25
    fall: float = -1.0
    """In place of all others, on the step of a fall."""


@configclass
class HumanoidEnvCfg(HumanoidBaseCfg):
    """Isaac Gym's task: run towards a distant point without falling."""

    decimation: int = 2
    episode_length_s: float = 16.6
    observation_space: int = 108
    sim: SimulationCfg = scene_cfg.simulation(
        0.0166, decimation=2, nconmax=32, njmax=160, num_substeps=2, **scene_cfg.LEGGED
    )
    scene: HumanoidSceneCfg = HumanoidSceneCfg(**_LAYOUT)

    gears: dict[str, float] = {
        "abdomen": 67.5, "hip_x": 45.0, "hip_z": 45.0, "hip_y": 135.0, "knee": 90.0, "ankle": 22.5, "shoulder": 67.5,
        "elbow": 45.0,
    }  # fmt: skip
    rewards: RewardCfg = RewardCfg()
    target: tuple[float, float, float] = (1000.0, 0.0, 0.0)
    """[m], from the environment's origin."""
    fall_height: float = 0.8
    """The episode ends when the torso is below this [m]."""
    joint_position_noise: float = 0.2
    joint_velocity_noise: float = 0.1
    """Half-widths [rad, rad/s]."""

    def validate_config(self) -> None:
        super().validate_config()
        check_settings("env", self, "joint_position_noise joint_velocity_noise", least=0)


@configclass
class HumanoidRunEnvCfg(HumanoidBaseCfg):
    """DeepMind Control's task: get up from any pose, and run."""

    decimation: int = 5
    episode_length_s: float = 25.0
    observation_space: int = 67
    sim: SimulationCfg = scene_cfg.simulation(0.025, decimation=5, nconmax=48, njmax=256, **scene_cfg.LEGGED)
    scene: HumanoidRunSceneCfg = HumanoidRunSceneCfg(**_LAYOUT)
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(1.8, -3.0, 1.0), lookat=(0.0, 0.0, -0.1), follow="robot")

    gears: dict[str, float] = {
        "abdomen": 40.0, "hip_x": 40.0, "hip_z": 40.0, "hip_y": 120.0, "knee": 80.0, "ankle": 20.0, "shoulder": 20.0,
        "elbow": 40.0,
    }  # fmt: skip
    stand_height: float = 1.4
    """The head's height from which standing earns in full [m]."""
    run_speed: float = 10.0
    """The speed from which running earns in full [m/s]."""

    def validate_config(self) -> None:
        super().validate_config()
        check_settings("env", self, "stand_height run_speed", above=0)
