"""What a manipulation task handles: boxes, or the meshes of ``env.object_files``, dealt to the environments in turn."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from isaaclab.sim import MultiAssetSpawnerCfg, UsdFileCfg
from isaaclab.utils import replace

from isaaclab_sapg.assets.description import Box
from isaaclab_sapg.assets.object_files import find_object_files
from isaaclab_sapg.assets.objects import object_usd, read_object
from isaaclab_sapg.physics.boxes import in_rotation
from isaaclab_sapg.physics.mjwarp_cfg import CheckedMJWarpSolverCfg
from isaaclab_sapg.video.markers import GOAL_COLOR, Marker, Surface, ball, face_patches, goal_box

_BLUE = (0.19, 0.54, 0.95)


class Objects:
    """``boxes`` are the task's sizes without files, and ``largest`` is the longest mesh that it takes [m]."""

    def __init__(self, cfg: Any, boxes: Sequence[tuple[float, ...]], largest: float) -> None:
        self._cfg = cfg
        self.meshes = (
            [read_object(file, largest) for file in find_object_files(cfg.object_files)] if cfg.object_files else []
        )
        self._sizes = [tuple(item.surface.extents.tolist()) for item in self.meshes] or list(boxes)

    def sizes(self, device: str) -> torch.Tensor:
        """Return the sides of the box around each environment's object [m]. Shape ``[N, 3]``."""
        return torch.tensor(self._sizes)[torch.arange(self._cfg.scene.num_envs) % len(self._sizes)].to(device)

    @contextmanager
    def spawning_meshes(self) -> Iterator[None]:
        """Wrap the construction of the environment. Its config is changed only meanwhile."""
        scene, sim = self._cfg.scene, self._cfg.sim
        cuboid, clone_cfg, physics = scene.object.spawn, scene.clone_cfg, sim.physics
        count, density = max(len(item.pieces) for item in self.meshes), cuboid.mass_props[0].density
        shared = {key: getattr(cuboid, key) for key in ("physics_material", "collision_props", "rigid_props")}
        files = [UsdFileCfg(usd_path=str(object_usd(item, density, count)), **shared) for item in self.meshes]
        scene.object.spawn = MultiAssetSpawnerCfg(assets_cfg=files[: scene.num_envs], random_choice=False)
        scene.clone_cfg, sim.physics = replace(clone_cfg, clone_strategy=in_rotation), copy.deepcopy(physics)
        if isinstance(solver := getattr(sim.physics, "solver_cfg", None), CheckedMJWarpSolverCfg):
            solver.enable_multiccd = True  # With one contact for each piece, an object would never come to rest.
            solver.nconmax, solver.njmax = solver.nconmax + 4 * count, solver.njmax + 16 * count
            solver.nccdmax = solver.nccdmax and solver.nccdmax + 2 * count
        try:
            yield
        finally:
            scene.object.spawn, scene.clone_cfg, sim.physics = cuboid, clone_cfg, physics

    def markers(self, env_id: int, pose: torch.Tensor, goal: torch.Tensor, is_oriented: bool = True) -> list[Marker]:
        """Return the object and its goal for a video. A mesh's goal is its ghost."""
        if self.meshes:
            surface = self.meshes[env_id % len(self.meshes)].surface
            ghost = goal if is_oriented else torch.cat((goal[:3], pose[3:]))
            return [
                Marker((Surface(surface, _BLUE),), pose),
                Marker((Surface(surface, GOAL_COLOR),), ghost, is_ghost=True),
            ]
        x, y, z = size = self._sizes[env_id % len(self._sizes)]
        box = Box((-x / 2, -y / 2, -z / 2), (x / 2, y / 2, z / 2), _BLUE)
        if not is_oriented:
            return [Marker((box,), pose), ball(goal[:3], 0.025)]
        return [Marker((box, *face_patches(size)), pose), Marker(goal_box(size), goal)]
