"""Finishes a ray-traced picture: smooth edges, and a caption."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_SUBPIXELS = np.array([(0.375, 0.125), (0.875, 0.375), (0.125, 0.625), (0.625, 0.875)])
_EDGE = 12
"""Neighbours whose colours differ by more, out of 255, lie at an edge."""


def anti_aliased(trace: Callable[[np.ndarray], np.ndarray], width: int, height: int) -> np.ndarray:
    """Return RGB bytes ``[H, W, 3]``. Each pixel gets one ray, and only those at an edge get four more."""
    centers = np.stack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)), axis=-1)
    picture = trace(centers.reshape(-1, 2) + 0.5).reshape(height, width, 3)
    is_edge = np.zeros((height, width), bool)
    for channel in picture.transpose(2, 0, 1).astype(np.int16):
        for levels, edges in ((channel, is_edge), (channel.T, is_edge.T)):
            steps = np.abs(np.diff(levels, axis=0)) > _EDGE
            edges[1:] |= steps
            edges[:-1] |= steps
    if is_edge.any():
        samples = trace((centers[is_edge][:, None] + _SUBPIXELS).reshape(-1, 2))
        picture[is_edge] = samples.reshape(-1, len(_SUBPIXELS), 3).mean(1).round()
    return picture


def with_caption(picture: np.ndarray, figures: Mapping[str, float]) -> np.ndarray:
    """Return the picture with the figures in its lower left corner."""
    image, size = Image.fromarray(picture), max(len(picture) // 26, 10)
    text = "    ".join(f"{name} {value:,.{1 if name == 'return' else 0}f}" for name, value in figures.items())
    style = {"font": ImageFont.load_default(size), "stroke_width": max(size // 12, 1), "stroke_fill": "black"}
    ImageDraw.Draw(image).text((size, len(picture) - size), text, "white", anchor="ls", **style)  # type: ignore[arg-type]
    return np.array(image)
