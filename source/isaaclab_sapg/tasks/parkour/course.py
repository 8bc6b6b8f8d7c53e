"""The whole parkour field: one row of tiles for each level, on one grid of heights."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
import trimesh
from isaaclab.terrains.height_field.utils import convert_height_field_to_mesh
from scipy import ndimage

from .tiles import CELL, KINDS, LENGTH, NUM_WAYPOINTS, WIDTH, Tile

if TYPE_CHECKING:
    from .env_cfg import CourseCfg

_START = 1.0
"""How far into its tile a robot starts [m]."""
_BUMP_SPACING = 0.075
_EDGE_HEIGHT = 0.075
"""A larger step from one cell to the next is an edge [m]."""


class Course:
    """Stands in for Isaac Lab's terrain generator, which keeps neither heights nor waypoints.

    The same config always gives the same course.
    """

    def __init__(self, cfg: CourseCfg, device: str = "cpu") -> None:
        self.cfg = cfg
        self.flat_patches: dict[str, torch.Tensor] = {}
        rng = np.random.default_rng(cfg.seed)
        kinds = [name for name in cfg.kinds for _ in range(cfg.columns_per_kind)]
        self._corner = -np.array([cfg.num_levels * LENGTH, len(kinds) * WIDTH]) / 2
        starts = np.zeros((cfg.num_levels, len(kinds), 2))
        waypoints = np.zeros((*starts.shape[:2], NUM_WAYPOINTS, 2))
        shapes, bumps = ([[np.zeros(0)] * len(kinds) for _ in range(cfg.num_levels)] for _ in range(2))
        for level, column in np.ndindex(starts.shape[:2]):
            tile = Tile(rng)
            starts[level, column] = start = self._corner + np.array((level * LENGTH, (column + 0.5) * WIDTH))
            waypoints[level, column] = start + KINDS[kinds[column]](tile, level / max(cfg.num_levels - 1, 1))
            shapes[level][column] = tile.heights
            bumps[level][column] = _roughness(tile.heights.shape, rng.uniform(*cfg.roughness_range), rng)
        smooth = np.block(shapes)
        self._grid = smooth + np.block(bumps)

        self.terrain_origins = np.pad(starts + np.array((_START, 0)), ((0, 0), (0, 0), (0, 1)))
        self.waypoints = torch.tensor(waypoints, dtype=torch.float32, device=device)
        """``[levels, columns, 8, 2]``, in the world."""
        self.is_flat = torch.tensor([name == "flat" for name in kinds], device=device)
        """For each column."""
        self._heights = torch.tensor(self._grid, device=device)
        self._edges = torch.tensor(ndimage.morphological_gradient(smooth, size=3) > _EDGE_HEIGHT, device=device)
        self._first_cell = torch.tensor(self._corner, dtype=torch.float32, device=device)

    @property
    def terrain_mesh(self) -> trimesh.Trimesh:
        vertices, faces = convert_height_field_to_mesh(self._grid, CELL, 1.0)
        vertices[:, :2] += self._corner
        return trimesh.Trimesh(vertices, faces, process=False)

    def height_at(self, points: torch.Tensor) -> torch.Tensor:
        """Return the ground's height at the cells nearest to ``points`` ``[..., 2 or 3]``."""
        return self._heights[self._cells(points)]

    def is_near_edge(self, points: torch.Tensor) -> torch.Tensor:
        """Return whether an edge is within a cell of each point."""
        return self._edges[self._cells(points)]

    def _cells(self, points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, y = ((points[..., :2] - self._first_cell) / CELL).round().long().unbind(-1)
        return x.clamp(0, self._heights.shape[0] - 1), y.clamp(0, self._heights.shape[1] - 1)


def _roughness(shape: tuple[int, ...], amplitude: float, rng: np.random.Generator) -> np.ndarray:
    """Return random heights within ±``amplitude``, interpolated from a coarser grid."""
    coarse = rng.uniform(-amplitude, amplitude, [round(size * CELL / _BUMP_SPACING) for size in shape])
    return ndimage.zoom(coarse, np.divide(shape, coarse.shape), order=1, output=np.float32)
