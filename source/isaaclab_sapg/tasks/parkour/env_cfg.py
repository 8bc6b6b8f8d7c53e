"""Config of the parkour task."""

from __future__ import annotations

from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors import ContactSensorCfg
from isaaclab.sim import PreviewSurfaceCfg, SimulationCfg
from isaaclab.terrains import SubTerrainBaseCfg, TerrainImporterCfg
from isaaclab.utils import configclass
from isaaclab_physx.sim.spawners.materials import PhysxRigidBodyMaterialCfg

from isaaclab_sapg.algorithms.registry import PAPER_ENVS
from isaaclab_sapg.core.validation import check_choice, check_settings
from isaaclab_sapg.tasks.common import scene_cfg
from isaaclab_sapg.tasks.common.env_cfg import TaskEnvCfg
from isaaclab_sapg.tasks.common.presets import sized
from isaaclab_sapg.video.cfg import VideoCameraCfg

from .tiles import CELL, KINDS

_STANCE = {
    ".L_hip_joint": 0.1,
    ".R_hip_joint": -0.1,
    "F._thigh_joint": 0.8,
    "R._thigh_joint": 1.0,
    ".*_calf_joint": -1.5,
}


@configclass
class CourseCfg:
    """Tiles of 18 x 4 m: a row for each level, and some columns for each kind."""

    class_type: str = f"{__package__}.course:Course"

    num_levels: int = 10
    kinds: list[str] = list(KINDS)
    """Environment 0, which videos show, is on the first."""
    columns_per_kind: int = sized(paper=8, cpu=1)
    roughness_range: tuple[float, float] = (0.02, 0.06)
    """Each tile draws the amplitude of its bumps from this [m]."""
    seed: int = 0
    """Apart from the run's seed, so that every run meets the same course."""

    @property
    def horizontal_scale(self) -> float:
        return CELL

    @property
    def sub_terrains(self) -> dict[str, SubTerrainBaseCfg]:
        """Tells Isaac Lab's importer that MuJoCo may collide with a height field in place of the mesh."""
        return {"course": SubTerrainBaseCfg(convert_to_heightfield=True)}

    def validate_config(self) -> None:
        prefix = "env.scene.terrain.terrain_generator"
        check_settings(prefix, self, "num_levels columns_per_kind", least=1)
        check_settings(prefix, self, "roughness_range seed", least=0)
        for kind in self.kinds or [""]:
            check_choice(f"{prefix}.kinds", kind, KINDS)
        # Newton resamples a height field to at most 4096 cells a side.
        check_settings(prefix, self, "num_levels", most=11)
        check_settings(prefix, self, "columns_per_kind", most=51 // len(self.kinds))


@configclass
class ParkourSceneCfg(InteractiveSceneCfg):
    terrain: TerrainImporterCfg = TerrainImporterCfg(
        prim_path="/World/ground",
        terrain_generator=CourseCfg(),
        max_init_terrain_level=5,
        visual_material=PreviewSurfaceCfg(diffuse_color=(0.5, 0.42, 0.3)),
        physics_material=PhysxRigidBodyMaterialCfg(
            static_friction=1.0, dynamic_friction=1.0, friction_combine_mode="multiply"
        ),
    )
    robot: ArticulationCfg = scene_cfg.robot(
        "a1.A1",
        footing_damping=1.0,
        init_state=ArticulationCfg.InitialStateCfg(pos=(0.0, 0.0, 0.42), joint_pos=_STANCE),
        actuators={
            "legs": ImplicitActuatorCfg(
                joint_names_expr=[".*"],
                stiffness=40.0,
                damping=1.0,
                joint_effort_limit={".*_hip_joint": 20.0, ".*_(thigh|calf)_joint": 30.0},
                joint_velocity_limit={".*_hip_joint": 52.4, ".*_(thigh|calf)_joint": 28.6},
            )
        },
    )
    contacts: ContactSensorCfg = ContactSensorCfg(prim_path="{ENV_REGEX_NS}/Robot/(trunk|.._(thigh|calf|foot))")


@configclass
class RewardCfg:
    """Weights per second. A step's sum is floored at zero."""

    progress: float = 1.5
    heading: float = 0.5
    vertical_speed: float = -1.0
    roll_pitch_rate: float = -0.05
    tilt: float = -1.0
    joint_acceleration: float = -2.5e-7
    collision: float = -10.0
    action_change: float = -0.1
    torque_change: float = -1e-7
    torque: float = -1e-5
    hip_error: float = -0.5
    joint_error: float = -0.04
    stumble: float = -1.0
    edge: float = -1.0


@configclass
class RandomizationCfg:
    """All but the pushes are drawn once for each environment, and the policy sees them."""

    friction_range: tuple[float, float] = (0.6, 2.0)
    added_mass_range: tuple[float, float] = (0.0, 3.0)
    """On the trunk [kg]."""
    com_offset: float = 0.2
    """Half-width of the shift of the trunk's centre of mass [m]."""
    gain_range: tuple[float, float] = (0.8, 1.2)
    """Factors on each joint's stiffness and damping."""
    push_speed: float = 0.5
    push_interval: float = 8.0
    """Every so often [s], the planar velocity is set to a value within ±``push_speed`` [m/s]."""


@configclass
class ParkourEnvCfg(TaskEnvCfg):
    """Cross a tile of obstacles from waypoint to waypoint."""

    decimation: int = 4
    episode_length_s: float = 20.0
    action_space: int = 12
    observation_space: int = 753
    clip_observations: float | None = 100.0
    clip_actions: float = 4.8
    metric: str = "level"

    # MuJoCo takes the larger friction of two shapes, so the ground gets next to none and the robot's decides.
    # Each of the robot's 16 boxes needs its own share of nccdmax in every step.
    sim: SimulationCfg = scene_cfg.simulation(
        0.02, decimation=4, nconmax=96, njmax=640, nccdmax=16, mu=0.01, **scene_cfg.LEGGED
    )
    scene: ParkourSceneCfg = ParkourSceneCfg(num_envs=sized(paper=PAPER_ENVS, cpu=384), env_spacing=2.5)
    video_camera: VideoCameraCfg = VideoCameraCfg(eye=(-0.5, -2.0, 0.8), lookat=(0.5, 0.0, -0.1), follow="robot")

    rewards: RewardCfg = RewardCfg()
    randomization: RandomizationCfg = RandomizationCfg()
    action_scale: float = 0.25
    """How far an action of 1 moves a joint's target from the stance [rad]."""
    speed_range: tuple[float, float] = (0.3, 0.8)
    command_interval: float = 6.0
    """The commanded speed [m/s] is drawn again this often [s]."""
    waypoint_radius: float = 0.2
    waypoint_time: float = 0.1
    """A waypoint is passed after more than this time [s] within the radius [m]."""
    max_tilt: float = 1.5
    min_height: float = -0.25
    """The episode ends at a larger roll or pitch [rad], or a lower trunk [m]."""
    promotion: float = 0.8
    demotion: float = 0.4
    """A robot moves a level up or down when it has covered more or less than these shares of the commanded distance."""
    joint_offset_range: tuple[float, float] = (0.0, 0.9)
    """An episode starts with each joint this far from the stance [rad]."""

    def validate_config(self) -> None:
        super().validate_config()
        check_settings("env", self, "action_scale speed_range command_interval waypoint_radius max_tilt", above=0)
        check_settings("env", self, "waypoint_time demotion scene.terrain.max_init_terrain_level", least=0)
        check_settings("env", self, "promotion", least=self.demotion)
        check_settings("env", self, "joint_offset_range")
        check_settings("env.randomization", self.randomization, "friction_range gain_range push_interval", above=0)
        check_settings("env.randomization", self.randomization, "added_mass_range com_offset push_speed", least=0)
