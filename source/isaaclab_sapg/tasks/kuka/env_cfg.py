"""Config of the Allegro-Kuka tasks."""

from __future__ import annotations

from typing import Any

from isaaclab.sim import SimulationCfg
from isaaclab.utils import configclass, replace
from isaaclab_tasks.utils import preset

from isaaclab_sapg.algorithms.registry import PAPER_ENVS
from isaaclab_sapg.assets.object_files import find_object_files
from isaaclab_sapg.core.validation import check_choice, check_range, check_settings
from isaaclab_sapg.tasks.common.env_cfg import TaskEnvCfg
from isaaclab_sapg.tasks.common.presets import aid, sized
from isaaclab_sapg.tasks.common.randomization_cfg import DomainRandomizationCfg
from isaaclab_sapg.tasks.common.scene_cfg import simulation
from isaaclab_sapg.tasks.common.shaping import ShapingCfg
from isaaclab_sapg.video.cfg import VideoCameraCfg

from .objects import FAMILIES
from .rules_cfg import CurriculumCfg, GoalCfg, KukaShapingCfg, PalmControlCfg, RandomForceCfg, ResetCfg, RewardCfg
from .scene_cfg import KukaSceneCfg, ObstacleSceneCfg, ThrowSceneCfg, TwoArmSceneCfg

_LAYOUT = {"num_envs": sized(paper=PAPER_ENVS, cpu=384), "env_spacing": 2.5}
_WIDE_LAYOUT = _LAYOUT | {"env_spacing": 4.5}
_REGRASP: dict[str, Any] = {"oriented": False, "returns_object": True, "steps_per_success": 30}
_TWO_ARM_GOAL = GoalCfg(lower=(0.55, -0.5, 0.68), upper=(0.95, 0.5, 1.05), either_side=True)


@configclass
class KukaEnvCfg(TaskEnvCfg):
    """Pick a box up and bring it to one goal after another."""

    student_observations: bool = False
    """Whether there is a group ``student`` too. It is turned on for a model that reads it."""
    domain_randomization: DomainRandomizationCfg | None = preset(default=None, randomized=DomainRandomizationCfg())
    """``presets=randomized`` turns it on."""
    object_files: list[str] | None = None
    """OBJ, STL, GLB or USD files in metres, or folders of them, to handle in place of the boxes."""

    decimation: int = 2
    episode_length_s: float = 10.0
    """The time allowed for each goal [s]."""
    is_finite_horizon: bool = True
    """The policy sees the clock, so a time-out is a true end."""
    action_space: int = 23
    observation_space: int = 117
    clip_observations: float | None = 10.0
    metric: str = "successes"

    sim: SimulationCfg = simulation(1 / 60, decimation=2, nconmax=48, njmax=192)
    scene: KukaSceneCfg = KukaSceneCfg(**_LAYOUT)
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(1.3, -1.05, 1.25), lookat=(0.0, 0.2, 0.66), fov=36.0)

    rewards: RewardCfg = RewardCfg()
    goal: GoalCfg = GoalCfg()
    curriculum: CurriculumCfg = CurriculumCfg()
    random_force: RandomForceCfg = RandomForceCfg()
    reset: ResetCfg = ResetCfg()

    object_families: list[str] = list(FAMILIES)
    """Which of ``cube``, ``small``, ``big`` and ``sticks`` make up the pool of shapes."""
    arm_speed: float | None = 10.0
    """How fast a full action moves an arm joint's target [rad/s]. With None, actions are absolute targets."""
    palm_control: PalmControlCfg | None = None
    """If set, actions move the palm and close the hand, in place of moving each joint."""
    compact_observations: bool = False
    """Whether the policy sees the state in a form that a small network learns from sooner."""
    reach_after_lift: bool = False
    """Whether the reach reward goes on once the object is lifted."""
    lift_height: float = 0.1
    """How far above its nominal start the object counts as lifted [m]."""
    fall_height: float = 0.1
    """The episode ends when the object is below this [m]."""
    max_fingertip_distance: float | None = None
    """The episode ends when a fingertip is further from the object [m]."""
    max_object_spin: float = 64.0
    """[rad/s]. MuJoCo has no such limit, and a box that tumbles much faster gains energy until it diverges."""

    def validate_config(self) -> None:
        super().validate_config()
        if self.object_files is not None:
            find_object_files(self.object_files)
        if not self.object_families:
            raise ValueError(f"env.object_families is empty. Choose from: {', '.join(FAMILIES)}.")
        for family in self.object_families:
            check_choice("env.object_families", family, FAMILIES)
        check_settings("env", self, "arm_speed lift_height max_fingertip_distance max_object_spin", above=0)
        check_settings(
            "env", self, "goal.keypoint_scale curriculum.final_tolerance random_force.decay_interval", above=0
        )
        check_settings("env", self, "goal.steps_per_success goal.max_successes curriculum.interval", least=1)
        check_settings("env", self, "curriculum.factor random_force.probability_range", above=0, most=1)
        check_settings("env", self, "random_force.decay reset.joint_position_noise", least=0, most=1)
        check_settings("env", self, "curriculum.required_successes random_force.scale", least=0)
        check_settings("env", self, "reset.object_position_noise reset.joint_velocity_noise", least=0)
        check_settings("env", self, "curriculum.initial_tolerance", least=self.curriculum.final_tolerance)
        if self.palm_control is not None:
            check_settings("env.palm_control", self.palm_control, "speed turn_speed grip_speed", above=0)
            check_settings("env.palm_control", self.palm_control, "smoothing finger_smoothing", least=0, most=0.99)
        for key in ("palm_control", "compact_observations", "shaping"):
            if isinstance(self.scene, TwoArmSceneCfg) and getattr(self, key):
                raise ValueError(f"env.{key} is for the tasks with one arm. Leave it out.")
        for lower, upper in zip(self.goal.lower, self.goal.upper, strict=True):
            check_range("env.goal.upper", upper, least=lower)
        if self.compact_observations:
            self.observation_space = 114 + 7 * self.goal.oriented
            return
        base, per_keypoint = (160, 9) if isinstance(self.scene, TwoArmSceneCfg) else (93, 6)
        if self.observation_space != (size := base + per_keypoint * (4 if self.goal.oriented else 1)):
            raise ValueError(
                f"env.goal.oriented={self.goal.oriented} needs env.observation_space={size}. Set that too."
            )


@configclass
class AidedKukaEnvCfg(KukaEnvCfg):
    """With ``presets=cpu``, the learner gets the aids that let it score within hours."""

    scene: KukaSceneCfg = KukaSceneCfg(**_LAYOUT | {"num_envs": sized(paper=PAPER_ENVS, cpu=768, unaided=384)})
    palm_control: PalmControlCfg | None = aid(PalmControlCfg())
    compact_observations: bool = aid(True, off=False)
    shaping: ShapingCfg | None = aid(KukaShapingCfg())


@configclass
class ReorientEnvCfg(AidedKukaEnvCfg):
    """The goals are poses."""

    max_fingertip_distance: float | None = 1.5


@configclass
class RegraspEnvCfg(AidedKukaEnvCfg):
    """Hold the box at a point for half a second. It is then put back on the table."""

    episode_length_s: float = 400 / 60
    observation_space: int = 99
    goal: GoalCfg = GoalCfg(**_REGRASP)


@configclass
class ThrowEnvCfg(KukaEnvCfg):
    """Get the box into a bucket that is mostly out of reach."""

    episode_length_s: float = 5.0
    observation_space: int = 99
    sim: SimulationCfg = simulation(1 / 60, decimation=2, nconmax=64, njmax=256)
    scene: ThrowSceneCfg = ThrowSceneCfg(**_WIDE_LAYOUT)
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(0.5, -2.6, 2.3), lookat=(0.0, 0.0, 0.55))
    goal: GoalCfg = replace(
        GoalCfg(**_REGRASP), lower=(0.5, -1.0, 0.05), upper=(0.9, 0.7, 1.05), either_side=True, steps_per_success=5
    )
    curriculum: CurriculumCfg = CurriculumCfg(final_tolerance=0.075)
    random_force: RandomForceCfg = RandomForceCfg(scale=0.0)
    object_families: list[str] = ["cube", "small"]


@configclass
class TwoArmReorientEnvCfg(KukaEnvCfg):
    """Two arms face each other. Half of the goals need a hand-over or a throw."""

    action_space: int = 46
    observation_space: int = 196
    sim: SimulationCfg = simulation(1 / 60, decimation=2, nconmax=96, njmax=384)
    scene: TwoArmSceneCfg = TwoArmSceneCfg(**_WIDE_LAYOUT)
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(0.7, -2.7, 1.6), lookat=(0.0, 0.0, 0.65))
    rewards: RewardCfg = RewardCfg(arm_motion=0.0, hand_motion=0.0)
    goal: GoalCfg = _TWO_ARM_GOAL
    reset: ResetCfg = ResetCfg(object_side_offset=0.35)
    arm_speed: float | None = None
    reach_after_lift: bool = True


@configclass
class TwoArmRegraspEnvCfg(TwoArmReorientEnvCfg):
    episode_length_s: float = 400 / 60
    observation_space: int = 169
    goal: GoalCfg = replace(_TWO_ARM_GOAL, **_REGRASP)


@configclass
class TwoArmReorientObstacleEnvCfg(TwoArmReorientEnvCfg):
    """A wall with a slot divides the table."""

    scene: ObstacleSceneCfg = ObstacleSceneCfg(**_WIDE_LAYOUT)
