"""Films each evaluated policy, and puts the clips side by side."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import imageio.v2 as imageio
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from isaaclab_sapg.core.files import written_whole

_MAX_WIDTH = 1920


@contextmanager
def filming(task: Any, path: Path, num_steps: int, stride: int) -> Iterator[Callable[[], bool]]:
    """Yield a function to call after each step. It films environment 0, and returns whether the clip goes on."""
    # Imported late, like the environment itself: with Isaac Sim, USD must not load before the app.
    from .mirror import Mirror

    mirror, steps = Mirror(task, getattr(task.cfg, "video_camera", None)), count()
    with _writer(path, 1 / (task.step_dt * stride)) as clip:

        def after_step() -> bool:
            step = next(steps)
            if step < num_steps and step % stride == 0:
                clip.append_data(mirror.render())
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
