"""Writes clips frame by frame, and puts several side by side."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import imageio.v2 as imageio
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from isaaclab_sapg.core.files import written_whole
from isaaclab_sapg.core.log import logger

_MAX_WIDTH = 1920


@dataclass
class ClipCfg:
    """The keys of Isaac Lab's ``VideoRecorderCfg``, for environments that run without Isaac Lab."""

    video_length: int = 300
    video_interval: int = 10_000
    frame_stride: int = 1
    step_offset: int = 0
    output_dir: str = "videos"
    output_filename_prefix: str = "clip"


class ClipRecorder:
    """Starts a clip every ``video_interval`` steps, or only one if that is 0."""

    def __init__(self, cfg: ClipCfg, render: Callable[[], Any], step_dt: float) -> None:
        self._cfg, self._render, self._step_dt, self._steps = cfg, render, step_dt, count()
        self._clip = ExitStack()
        self._after_step: Callable[[], bool] | None = None
        self.clips: list[str] = []
        """The files begun so far."""

    def step(self) -> None:
        cfg, step = self._cfg, next(self._steps)
        if step == 0 or (cfg.video_interval and step % cfg.video_interval == 0):
            names = (Path(cfg.output_dir, f"{cfg.output_filename_prefix}_{index:04d}.mp4") for index in count())
            path = next(name for name in names if not name.exists())
            path.parent.mkdir(parents=True, exist_ok=True)
            self._after_step = self._clip.enter_context(filming(self._render, self._step_dt, path, cfg))
            self.clips.append(str(path))
        if self._after_step and not self._after_step():
            self.close()

    def close(self) -> None:
        if self._after_step:
            self._after_step = None
            self._clip.close()
            logger.info(f"Wrote {self.clips[-1]}")


@contextmanager
def filming(render: Callable[[], Any], step_dt: float, path: Path, cfg: ClipCfg) -> Iterator[Callable[[], bool]]:
    """Yield a function to call after each step. It adds a frame, and returns whether the clip goes on."""
    num_steps, stride, steps = cfg.video_length, cfg.frame_stride, count()
    with _writer(path, 1 / (step_dt * stride)) as clip:

        def after_step() -> bool:
            step = next(steps)
            if step < num_steps and step % stride == 0:
                clip.append_data(render())
            return step + 1 < num_steps

        yield after_step


def side_by_side(clips: Mapping[str, Path], path: Path) -> None:
    """Write the clips, which are equal in size and length, as one grid with their labels."""
    columns = len(clips) if len(clips) <= 3 else math.ceil(math.sqrt(len(clips)))
    with ExitStack() as stack:
        readers: list[Any] = [stack.enter_context(imageio.get_reader(clip)) for clip in clips.values()]
        meta = readers[0].get_meta_data()
        scale = min(1, _MAX_WIDTH / (columns * meta["size"][0]))
        width, height = (2 * int(scale * pixels / 2) for pixels in meta["size"])
        font = ImageFont.load_default(max(height // 16, 10))
        writer = stack.enter_context(_writer(path, meta["fps"]))
        for frames in zip(*readers, strict=True):
            sheet = Image.new("RGB", (columns * width, math.ceil(len(clips) / columns) * height), "white")
            for index, (label, frame) in enumerate(zip(clips, frames, strict=True)):
                left, top = index % columns * width, index // columns * height
                sheet.paste(Image.fromarray(frame).resize((width, height)), (left, top))
                ImageDraw.Draw(sheet).text(
                    (left + 8, top + 4), label, "white", font, stroke_width=2, stroke_fill="black"
                )
            writer.append_data(np.asarray(sheet))


@contextmanager
def _writer(path: Path, fps: float) -> Iterator[Any]:
    with written_whole(path) as partial, imageio.get_writer(partial, fps=fps, macro_block_size=2) as writer:
        yield writer
