"""Config shared by all tasks."""

from __future__ import annotations

from dataclasses import fields

from isaaclab.envs import DirectRLEnvCfg
from isaaclab.envs.utils.video_recorder_cfg import VideoRecorderCfg
from isaaclab.utils import configclass
from isaaclab_newton.physics import NewtonCfg
from isaaclab_tasks.utils import preset

from isaaclab_sapg.core.devices import HAS_GPU
from isaaclab_sapg.core.validation import check_range, check_settings
from isaaclab_sapg.runs.revisions import REVISION
from isaaclab_sapg.video.cfg import MIRROR_RECORDER_CFG, VideoCameraCfg

from .shaping import ShapingCfg
from .start_bank_cfg import StartBankCfg

_READ_BY_TASKS = ("ArticulationCfg", "RigidObjectCfg", "ContactSensorCfg", "JointWrenchSensorCfg", "TerrainImporterCfg")
"""Parts of a scene with these types cannot be removed. Scenery can."""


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

    shaping: ShapingCfg | None = None
    """Changes the reward that the learner gets."""

    start_bank: StartBankCfg | None = preset(default=None, start_bank=StartBankCfg())
    """``presets=start_bank`` turns it on. It is for training: ``play`` and ``evaluate`` use the task's own resets."""

    video_camera: VideoCameraCfg = VideoCameraCfg()

    video_recorders: list[VideoRecorderCfg] = [MIRROR_RECORDER_CFG]
    """Declared so that ``--video`` needs no Isaac Sim. It stays idle until ``--video`` gives it a folder."""

    fell_back_to_cpu: bool = preset(default=not HAS_GPU, paper=False, cpu=False, cpu_unaided=False)
    """Whether the ``cpu`` preset applies only because no GPU was found."""

    def play_mode(self) -> None:
        super().play_mode()
        self.start_bank = None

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
