"""The bucket of the Throw task: one body, 0.24 m wide and 0.198 m tall, with its origin under its floor."""

from __future__ import annotations

from math import pi

from .description import Box, Link, Robot

_COLOR = (0.1, 0.7, 0.3)
_WALLS = [Box((0.11, -0.05, 0), (0.12, 0.05, 0.198), _COLOR, yaw=side * pi / 4) for side in range(8)]
_FLOOR = [Box((-0.11, -0.05, 0), (0.11, 0.05, 0.015), _COLOR, yaw=side * pi / 4) for side in range(4)]

BUCKET = Robot(
    "bucket",
    (Link("bucket", None, 1.0, (0, 0, 0.08), (0.01, 0.01, 0.01), shapes=(*_WALLS, *_FLOOR)),),
    fixed_base=False,
)
