"""Settings of the camera and the recorder."""

from __future__ import annotations

from isaaclab.envs.utils.video_recorder_cfg import VideoRecorderCfg
from isaaclab.utils import configclass

MIRROR_SOURCE = "sensor:mirror"
"""The video source that stands for this package's own camera."""

MIRROR_RECORDER_CFG = VideoRecorderCfg(source=MIRROR_SOURCE, video_length=300, video_interval=10_000, frame_stride=2)


@configclass
class VideoCameraCfg:
    """The camera that films one environment."""

    eye: tuple[float, float, float] | None = None
    """Position [m], from the environment's origin or from the followed asset. By default it frames all bodies."""

    lookat: tuple[float, float, float] = (0.0, 0.0, 0.5)
    """The point in the middle of the picture [m], in the same frame."""

    follow: str | None = None
    """Name of a scene asset that the camera moves with."""

    floor_grid: bool = True
    """Whether a flat floor has 1 m squares, which show how fast a followed asset moves."""

    fov: float = 40.0
    """Vertical field of view [deg]."""

    resolution: tuple[int, int] = (1280, 720)
    """Width and height [px]."""

    caption: bool = True
    """Whether a corner shows the episode's step, return and successes."""

    meshes: bool = True
    """Whether the built-in robots look like the real ones, where the ``meshes`` extra is installed and has them."""

    def validate_config(self) -> None:
        if any(pixels < 2 or pixels % 2 for pixels in self.resolution):
            raise ValueError(f"env.video_camera.resolution must be two positive even numbers, not {self.resolution}.")
        if not 0 < self.fov < 180:
            raise ValueError(f"env.video_camera.fov must be between 0 and 180 degrees, not {self.fov}.")
