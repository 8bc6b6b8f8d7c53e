"""The five kinds of parkour tile. Each function shapes a level tile, and returns the waypoints across it.

Lengths are in metres. x runs along the tile from its start, and y across it from its centre line.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

CELL = 0.05
LENGTH, WIDTH = 18.0, 4.0
NUM_WAYPOINTS = 8

_PLATFORM = 2.5
_OBSTACLES = NUM_WAYPOINTS - 2
_LANE_SHIFT = 0.4

Waypoints = list[tuple[float, float]]


class Tile:
    """Heights on a grid, and the random stream that shapes them."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.draw = rng.uniform
        self.heights = np.zeros((round(LENGTH / CELL), round(WIDTH / CELL)), dtype=np.float32)
        self.y = CELL * np.arange(self.heights.shape[1]) - WIDTH / 2

    def lane(self) -> float:
        return self.draw(-_LANE_SHIFT, _LANE_SHIFT)

    def fill(
        self, start: float, stop: float, height: float | np.ndarray, y: float = 0, half_width: float = WIDTH
    ) -> None:
        """Set a rectangle to one height, or to a height for each ``self.y``."""
        rows = self.heights[round(start / CELL) : round(stop / CELL)]
        rows[:] = np.where(np.abs(self.y - y) <= half_width, height, rows)


def stones(tile: Tile, difficulty: float) -> Waypoints:
    """Stones over a pit, to the left and the right in turn, each tilted towards the middle."""
    tile.fill(_PLATFORM, LENGTH, -tile.draw(0.2, 1.0))
    length, side = tile.draw(0.9 - 0.3 * difficulty, 1.0 - 0.2 * difficulty), np.sign(tile.draw(-1, 1))
    x, waypoints = _PLATFORM, [(_PLATFORM - length / 2, 0.0)]
    for index in range(_OBSTACLES):
        size, edge = (1.6, 0.1 + 0.15 * difficulty) if index == _OBSTACLES - 1 else (length, 0.25 * difficulty)
        x, y = x + tile.draw(-0.1, 0.1 + 0.3 * difficulty), side * tile.draw(0.2, 0.3 + 0.1 * difficulty)
        tile.fill(x, x + size, side * edge * (tile.y - y) / 0.5, y, half_width=0.5)
        waypoints.append((x + size / 2, y))
        x, side = x + size, -side
    x += tile.draw(-0.1, 0.1 + 0.3 * difficulty)
    tile.fill(x, LENGTH, 0.0)
    return [*waypoints, (x + 1.0, 0.0)]


def _barriers(tile: Tile, spacing: tuple[float, float], thickness: float, heights: tuple[float, float]) -> Waypoints:
    x, half_width, waypoints = _PLATFORM, tile.draw(0.4, 0.8), [(_PLATFORM - CELL, 0.0)]
    for _ in range(_OBSTACLES):
        distance, y = tile.draw(*spacing), tile.lane()
        waypoints.append((x + distance / 2, y))
        x += distance
        tile.fill(x - thickness / 2, x + thickness / 2, tile.draw(*heights), y, half_width)
    return [*waypoints, (min(x + tile.draw(*spacing), LENGTH - 0.5), 0.0)]


def hurdles(tile: Tile, difficulty: float) -> Waypoints:
    """Walls to jump over."""
    return _barriers(tile, (1.2, 2.2), 0.1 + 0.3 * difficulty, (0.1 + 0.1 * difficulty, 0.15 + 0.25 * difficulty))


def flat(tile: Tile, difficulty: float) -> Waypoints:
    """Waypoints alone."""
    return _barriers(tile, (1.5, 2.4), 0.0, (0.0, 0.0))


def steps(tile: Tile, difficulty: float) -> Waypoints:
    """Three steps up, one level, and two down."""
    rise, half_width = 0.1 + 0.35 * difficulty, tile.draw(0.5, 1.0)
    x, waypoints = _PLATFORM, [(_PLATFORM - 1.0, 0.0)]
    for floor in (1, 2, 3, 3, 2, 1):
        tread, y = tile.draw(0.3, 1.5) + rise, tile.lane()
        tile.fill(x, x + tread, floor * rise, y, half_width)
        waypoints.append((x + tread / 2, y))
        x += tread
    return [*waypoints, (x + tile.draw(0.3, 1.5) + rise, 0.0)]


def gaps(tile: Tile, difficulty: float) -> Waypoints:
    """Platforms with a gap after each, and a drop on both sides."""
    gap, half_width = 0.1 + 0.7 * difficulty, tile.draw(0.6, 1.2)
    tile.fill(_PLATFORM, LENGTH, -tile.draw(0.2, 1.0))
    x, waypoints = _PLATFORM, [(_PLATFORM - CELL, 0.0)]
    for _ in range(_OBSTACLES):
        length, y = tile.draw(0.8, 1.5), tile.lane()
        tile.fill(x, x + length, 0.0, y, half_width)
        waypoints.append((x + length / 2, y))
        x += length + gap
    tile.fill(x, LENGTH, 0.0)
    return [*waypoints, (x + 1.0, 0.0)]


KINDS: dict[str, Callable[[Tile, float], Waypoints]] = {
    kind.__name__: kind for kind in (stones, hurdles, flat, steps, gaps)
}
