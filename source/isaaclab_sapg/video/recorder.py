"""Isaac Lab's video recorder, fed by the one-world mirror."""

from __future__ import annotations

from typing import Any

import numpy as np
from isaaclab.envs.utils.video_recorder import VideoRecorder
from isaaclab.envs.utils.video_recorder_cfg import VideoRecorderCfg

from isaaclab_sapg.core.log import logger

from .cfg import VideoCameraCfg
from .mirror import Mirror


class MirrorRecorder(VideoRecorder):
    """Records one environment. Between clips it only counts steps."""

    def __init__(self, cfg: VideoRecorderCfg, env: Any, camera: VideoCameraCfg | None, env_id: int = 0) -> None:
        super().__init__(cfg, env)
        self.clips: list[str] = []
        """The files written so far."""
        self._camera, self._env_id = camera, env_id
        self._mirror: Mirror | None = None

    def _get_frame(self) -> np.ndarray:
        # Built on first use: markers and the automatic camera need an environment that has been reset.
        if self._mirror is None:
            self._mirror = Mirror(self._env, self._camera, self._env_id)
        return self._mirror.render()

    def _close_clip(self) -> None:
        index = self._clip_index
        super()._close_clip()  # It logs a failure to write and carries on, so that a run survives it.
        if self._clip_index > index:
            self.clips.append(self._clip_path(index))
            logger.info(f"Wrote {self.clips[-1]}")
