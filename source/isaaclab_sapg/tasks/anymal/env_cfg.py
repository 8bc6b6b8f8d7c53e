"""Config of the ANYmal task."""

from __future__ import annotations

from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors import ContactSensorCfg
from isaaclab.sim import SimulationCfg
from isaaclab.utils import configclass
from isaaclab_tasks.utils import preset

from isaaclab_sapg.algorithms.registry import PAPER_ENVS
from isaaclab_sapg.core.validation import check_settings
from isaaclab_sapg.tasks.common import scene_cfg
from isaaclab_sapg.tasks.common.env_cfg import TaskEnvCfg
from isaaclab_sapg.tasks.common.presets import sized
from isaaclab_sapg.tasks.common.randomization_cfg import DomainRandomizationCfg
from isaaclab_sapg.video.cfg import VideoCameraCfg

_STANCE = {"L._HAA": 0.03, "R._HAA": -0.03, ".F_HFE": 0.4, ".H_HFE": -0.4, ".F_KFE": -0.8, ".H_KFE": 0.8}


@configclass
class AnymalSceneCfg(InteractiveSceneCfg):
    ground: AssetBaseCfg = scene_cfg.GROUND_CFG
    robot: ArticulationCfg = scene_cfg.robot(
        "anymal.ANYMAL_C",
        init_state=ArticulationCfg.InitialStateCfg(pos=(0.0, 0.0, 0.62), joint_pos=_STANCE),
        actuators={
            "legs": ImplicitActuatorCfg(
                joint_names_expr=[".*"], stiffness=85.0, damping=2.0, joint_effort_limit=80.0, joint_velocity_limit=20.0
            )
        },
    )
    contacts: ContactSensorCfg = ContactSensorCfg(prim_path="{ENV_REGEX_NS}/Robot/(base|.._THIGH)")
    """The links that must not touch the ground."""


@configclass
class RewardCfg:
    """Weights per second. A step's sum is floored at zero."""

    linear_tracking: float = 1.0
    yaw_tracking: float = 0.5
    torque: float = -2.5e-5
    """Per (N m)^2 of each joint."""


@configclass
class AnymalEnvCfg(TaskEnvCfg):
    """Follow a commanded velocity."""

    student_observations: bool = False
    """Whether there is a group ``student`` too. It is turned on for a model that reads it."""
    domain_randomization: DomainRandomizationCfg | None = preset(default=None, randomized=DomainRandomizationCfg())
    """``presets=randomized`` turns it on."""

    decimation: int = 2
    episode_length_s: float = 50.0
    action_space: int = 12
    observation_space: int = 48
    clip_observations: float | None = 5.0

    sim: SimulationCfg = scene_cfg.simulation(
        0.02, decimation=2, nconmax=24, njmax=128, num_substeps=2, **scene_cfg.LEGGED
    )
    scene: AnymalSceneCfg = AnymalSceneCfg(num_envs=sized(paper=PAPER_ENVS, cpu=512), env_spacing=4.0)
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(1.5, -2.1, 0.6), lookat=(0.0, 0.0, -0.15), follow="robot")

    rewards: RewardCfg = RewardCfg()
    action_scale: float = 0.5
    """How far a full action moves a joint's target from the stance [rad]."""
    max_command: tuple[float, float, float] = (2.0, 1.0, 1.0)
    """Each episode draws a forward speed, a sideways speed and a yaw rate within ± these [m/s, rad/s]."""
    tracking_width: float = 0.25
    """The squared velocity error at which a tracking term has fallen to 1/e."""
    max_contact_force: float = 1.0
    """More than this on the base or a thigh ends the episode [N]."""
    joint_scale_range: tuple[float, float] = (0.5, 1.5)
    """An episode starts with each joint at a multiple of its stance angle."""
    joint_velocity_noise: float = 0.1
    """Half-width [rad/s]."""

    def validate_config(self) -> None:
        super().validate_config()
        check_settings("env", self, "action_scale tracking_width", above=0)
        check_settings("env", self, "max_command max_contact_force joint_scale_range joint_velocity_noise", least=0)
