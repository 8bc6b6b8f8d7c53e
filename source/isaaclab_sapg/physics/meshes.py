"""Lets a mesh differ between MuJoCo's worlds. The model holds all meshes, and each world points at its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any
from unittest.mock import patch

import mujoco
import numpy as np
import warp as wp
from newton import GeoType, Model, ShapeFlags


@contextmanager
def compiling_every_mesh(model: Model) -> Iterator[dict[int, str]]:
    """Add the meshes that world 0 lacks to the model that is compiled meanwhile. Yield their names, by shape."""
    is_mesh = np.isin(model.shape_type.numpy(), (GeoType.MESH, GeoType.CONVEX_MESH))
    shapes = np.flatnonzero(is_mesh & ((model.shape_flags.numpy() & ShapeFlags.COLLIDE_SHAPES) != 0))
    worlds, scales = model.shape_world.numpy(), model.shape_scale.numpy()
    keys = {shape: (hash(model.shape_source[shape]), scales[shape].tobytes()) for shape in shapes.tolist()}
    first = [key for shape, key in keys.items() if worlds[shape] == 0]
    later = [shape for shape in keys if worlds[shape] > 0]
    differing = {shape: keys[shape] for shape, key in zip(later, cycle(first)) if keys[shape] != key}
    examples = {key: shape for shape, key in differing.items()}
    compile_spec = mujoco.MjSpec.compile

    def compile_with_meshes(spec: mujoco.MjSpec) -> mujoco.MjModel:
        for shape in examples.values():  # Without faces, MuJoCo computes the hull although no geom has the mesh.
            spec.add_mesh(
                name=f"variant_{shape}", uservert=(model.shape_source[shape].vertices * scales[shape]).flatten()
            )
        return compile_spec(spec)

    with patch.object(mujoco.MjSpec, "compile", compile_with_meshes):  # Newton offers no hook.
        yield {shape: f"variant_{examples[key]}" for shape, key in differing.items()}


def assign_meshes(solver: Any, names: dict[int, str]) -> None:
    """Point these shapes' geoms at their meshes, and give them their meshes' bounds."""
    native, batched, shapes = solver.mj_model, solver.mjw_model, solver.mjc_geom_to_newton_shape.numpy()
    mesh_of_shape = np.full(solver.model.shape_count + 1, -1)
    mesh_of_shape[list(names)] = [native.mesh(name).id for name in names.values()]
    differs = (meshes := mesh_of_shape[shapes]) >= 0
    vertices = np.split(native.mesh_vert, native.mesh_vertadr[1:])
    radii = np.array([np.linalg.norm(points, axis=1).max() for points in vertices])
    boxes = np.array([((x.max(0) + x.min(0)) / 2, np.ptp(x, axis=0) / 2) for x in vertices])
    for name, values in (("geom_dataid", np.arange(len(radii))), ("geom_rbound", radii), ("geom_aabb", boxes)):
        old = getattr(batched, name)
        table = np.broadcast_to(old.numpy(), (len(shapes), *old.numpy().shape[1:])).copy()
        table[differs] = values[meshes[differs]]
        setattr(batched, name, wp.array(table, dtype=old.dtype, device=old.device))
