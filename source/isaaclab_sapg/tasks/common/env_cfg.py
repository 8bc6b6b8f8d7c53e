"""Config shared by all tasks."""

from __future__ import annotations

from dataclasses import fields

from isaaclab.envs import DirectRLEnvCfg
from isaaclab.envs.utils.video_recorder_cfg import VideoRecorderCfg
from isaaclab.utils import configclass
from isaaclab_newton.physics import NewtonCfg
from isaaclab_tasks.utils import preset

from isaaclab_sapg.devices import HAS_GPU
from isaaclab_sapg.revisions import REVISION
from isaaclab_sapg.validation import check_range, check_settings

_READ_BY_TASKS = ("ArticulationCfg", "RigidObjectCfg", "ContactSensorCfg", "JointWrenchSensorCfg", "TerrainImporterCfg")
"""Parts of a scene with these types cannot be removed. Scenery can."""

MIRROR_SOURCE = "sensor:mirror"
"""The video source that stands for this package's own camera."""

MIRROR_RECORDER_CFG = VideoRecorderCfg(source=MIRROR_SOURCE, video_length=300, video_interval=10_000, frame_stride=2)


@configclass
class VideoCameraCfg:
    """The camera that films environment 0."""

    eye: tuple[float, float, float] = (2.0, -2.0, 1.5)
    """Position [m], from the environment's origin or from the followed asset."""

    lookat: tuple[float, float, float] = (0.0, 0.0, 0.5)
    """The point in the middle of the picture [m], in the same frame."""

    follow: str | None = None
    """Name of a scene asset that the camera moves with."""

    floor_grid: bool = False
    """Whether to draw 1 m squares at z = 0, which show how fast a followed asset moves."""

    fov: float = 40.0
    """Vertical field of view [deg]."""

    resolution: tuple[int, int] = (640, 480)
    """Width and height [px]."""

    def validate_config(self) -> None:
        if any(pixels < 2 or pixels % 2 for pixels in self.resolution):
            raise ValueError(f"env.video_camera.resolution must be two positive even numbers, not {self.resolution}.")
        if not 0 < self.fov < 180:
            raise ValueError(f"env.video_camera.fov must be between 0 and 180 degrees, not {self.fov}.")


@configclass
class TaskEnvCfg(DirectRLEnvCfg):
    """Base of the task configs."""

    state_space: int = 0

    revision: int = REVISION
    """Counts the corrections to the tasks' physics, so that a run's folder says which it had. It cannot be set."""

    metric: str = "return"
    """The result that the papers report, and that ``evaluate`` and ``report`` put first."""

    clip_observations: float | None = None
    clip_actions: float = 1.0
    """Bounds on the size of each entry."""

    video_camera: VideoCameraCfg = VideoCameraCfg()

    video_recorders: list[VideoRecorderCfg] = [MIRROR_RECORDER_CFG]
    """Declared so that ``--video`` needs no Isaac Sim. It stays idle until ``--video`` gives it a folder."""

    fell_back_to_cpu: bool = preset(default=not HAS_GPU, paper=False, cpu=False)
    """Whether the ``cpu`` preset applies only because no GPU was found."""

    def validate_config(self) -> None:
        if self.revision != REVISION:
            raise ValueError(f"env.revision only records that the tasks are at revision {REVISION}. Leave it out.")
        for part in fields(self.scene):
            if part.type in _READ_BY_TASKS and getattr(self.scene, part.name) is None:
                raise ValueError(f"The task needs env.scene.{part.name}.")
        check_settings("env", self, "clip_observations clip_actions", above=0)
        if isinstance(self.sim.physics, NewtonCfg):
            check_range("env.sim.physics.num_substeps", self.sim.physics.num_substeps, least=1)
        for name, asset in vars(self.scene).items():
            for group, actuator in getattr(asset, "actuators", {}).items():
                keys = "stiffness damping armature friction joint_effort_limit"
                check_settings(f"env.scene.{name}.actuators.{group}", actuator, keys, least=0)
