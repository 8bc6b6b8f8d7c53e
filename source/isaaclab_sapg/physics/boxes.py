"""Gives each environment a box of its own size, in the way that suits the backend."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from isaaclab.sim import MultiAssetSpawnerCfg
from isaaclab.utils import replace

from .mjwarp_cfg import CheckedMJWarpSolverCfg


def in_rotation(weights: np.ndarray, num_clones: int) -> np.ndarray:
    """Isaac Lab clone strategy: environment i gets variant i modulo the number of variants."""
    return np.arange(num_clones) % len(weights)


@contextmanager
def boxes_in_rotation(env: Any, env_cfg: Any, name: str, sizes: Sequence[tuple[float, ...]]) -> Iterator[None]:
    """Wrap the construction of ``env``, so that its cuboid ``scene[name]`` has the ``sizes`` [m] in rotation.

    The config is changed only meanwhile: a run folder has no use for a thousand spawners.
    """
    scene, asset = env_cfg.scene, getattr(env_cfg.scene, name)
    cuboid, clone_cfg = asset.spawn, scene.clone_cfg
    resizable = isinstance(getattr(env_cfg.sim.physics, "solver_cfg", None), CheckedMJWarpSolverCfg)
    if resizable:
        asset.spawn = replace(cuboid, size=sizes[0])  # Videos are drawn from the stage, and show environment 0.
    else:
        variants = [replace(cuboid, size=size) for size in sizes[: scene.num_envs]]
        asset.spawn = MultiAssetSpawnerCfg(assets_cfg=variants, random_choice=False)
        scene.clone_cfg = replace(clone_cfg, clone_strategy=in_rotation)
    try:
        yield
    finally:
        asset.spawn, scene.clone_cfg = cuboid, clone_cfg
    if resizable:
        dealt = torch.tensor(sizes)[torch.arange(scene.num_envs) % len(sizes)]
        env.sim.physics_manager.resize_boxes(env.scene[name], dealt.to(env.device))
