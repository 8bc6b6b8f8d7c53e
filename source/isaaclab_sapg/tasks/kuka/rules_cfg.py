"""The groups of settings that every Allegro-Kuka task has. The defaults are those of Reorient."""

from __future__ import annotations

from isaaclab.utils import configclass

from isaaclab_sapg.tasks.common.shaping import ShapingCfg


@configclass
class RewardCfg:
    """Weights per step. They are not multiplied by the step's duration."""

    reach: float = 50.0
    """Per metre by which a fingertip beats its closest approach to the object."""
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
    either_side: bool = False
    """Whether half of the goals are mirrored to negative x."""
    oriented: bool = True
    """Whether a goal has a rotation, measured by four keypoints, or is a point for the object's centre."""
    returns_object: bool = False
    """Whether a success puts the object back on the table."""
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
    object_side_offset: float = 0.0
    """The object starts this far along x, to a random side [m]."""
    joint_position_noise: float = 0.1
    """How far joints move from the default pose towards a uniformly random one."""
    joint_velocity_noise: float = 0.5
    """Half-width [rad/s]."""


@configclass
class PalmControlCfg:
    """What a full action does."""

    speed: float = 0.7
    """Of the palm, along each of the world's axes [m/s]."""
    turn_speed: float = 3.0
    """Of the palm, about each of them [rad/s]."""
    smoothing: float = 0.7
    """The share of the palm's last velocity that is kept in each step."""
    grip_speed: float = 4.0
    """The hand closes in 1 / this [s]."""
    finger_range: float = 0.3
    """How far a finger joint's target moves from where the grip puts it [rad]."""
    finger_smoothing: float = 0.9
    """The share of its last offset that is kept in each step. Fingers that tremble shake the box out."""


@configclass
class KukaShapingCfg(ShapingCfg):
    """A step earns the weight for each metre or radian of progress, and loses it for going back."""

    approach: float = 50.0
    """Of the hand to the box."""
    touch: float = 50.0
    """Of the thumb's and the fingers' pads to its surface."""
    raising: float = 200.0
    """Of a held box, up to 10 cm above the table."""
    carry: float = 60.0
    """Of a held box in the air to the goal's position."""
    turn: float = 12.0
    """The same, to the goal's orientation."""
    scales: dict[str, float] = {"reach": 0.0, "lift": 0.0, "lift_bonus": 0.0, "progress": 0.0, "goal": 0.05}
