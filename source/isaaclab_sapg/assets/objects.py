"""Turns a user's mesh into a rigid object that collides as a few convex pieces."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import coacd
import numpy as np
import trimesh
from pxr import Gf, Tf, Usd, UsdGeom, UsdPhysics

from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError

from .cache import cached
from .object_files import USD_SUFFIXES
from .usd import write_mass

_MAX_PIECES, _MAX_VERTICES = 8, 32
_SMALLEST = 0.005
"""[m]"""


class MeshObject(NamedTuple):
    """Its frame has the file's axes, and lies in the middle of the box around it."""

    surface: trimesh.Trimesh
    pieces: list[trimesh.Trimesh]


def read_object(file: str, largest: float) -> MeshObject:
    """Raise :class:`InputError` unless the file holds a solid whose longest side is at most ``largest`` [m]."""
    mesh = _read_usd(file) if Path(file).suffix.lower() in USD_SUFFIXES else _read_mesh(file)
    if not len(mesh.faces) or np.linalg.matrix_rank(mesh.vertices - mesh.vertices[0]) < 3:
        raise InputError(f"{file} holds no solid: it is flat, or has no faces.")
    if not _SMALLEST <= (length := mesh.extents.max()) <= largest:
        hint = "Is it in millimetres? Scale it by 0.001." if length / 1000 >= _SMALLEST else "Scale it, in metres."
        raise InputError(f"{file} is {length:.3g} m long, and this task takes {_SMALLEST} to {largest} m. {hint}")
    mesh.apply_translation(-mesh.bounds.mean(0))
    content = mesh.vertices.tobytes() + mesh.faces.tobytes()
    with np.load(
        cached("objects", "pieces.npz", content, lambda path: np.savez(path, *_decompose(mesh, file)))
    ) as saved:
        return MeshObject(mesh, [trimesh.convex.convex_hull(points) for points in saved.values()])


def _read_mesh(file: str) -> trimesh.Trimesh:
    try:
        mesh = trimesh.load_scene(file, skip_materials=True).to_mesh()
    except Exception as error:  # Each of trimesh's readers fails in its own way.
        raise InputError(f"{file} is damaged, or is not a mesh ({type(error).__name__}).") from error
    return trimesh.Trimesh(mesh.vertices, mesh.faces)  # This joins the vertices that textures have split.


def _read_usd(file: str) -> trimesh.Trimesh:
    try:
        stage = Usd.Stage.Open(file)
    except Tf.ErrorException as error:
        raise InputError(f"{file} is damaged, or is not a USD file.") from error
    parts, transforms = [], UsdGeom.XformCache()
    for prim in stage.Traverse(Usd.TraverseInstanceProxies()):
        if (mesh := UsdGeom.Mesh(prim)) and mesh.ComputePurpose() != UsdGeom.Tokens.guide:
            corners = np.split(
                np.array(mesh.GetFaceVertexIndicesAttr().Get()), np.cumsum(mesh.GetFaceVertexCountsAttr().Get())[:-1]
            )
            part = trimesh.Trimesh(np.array(mesh.GetPointsAttr().Get()), trimesh.geometry.triangulate_quads(corners))
            parts.append(part.apply_transform(np.array(transforms.GetLocalToWorldTransform(prim)).T))
    unit = UsdGeom.GetStageMetersPerUnit(stage) if UsdGeom.StageHasAuthoredMetersPerUnit(stage) else 1.0
    return trimesh.util.concatenate(parts).apply_scale(unit) if parts else trimesh.Trimesh()


def _decompose(mesh: trimesh.Trimesh, file: str) -> list[np.ndarray]:
    logger.info(f"Splitting {file} into convex pieces. This is done once.")
    coacd.set_log_level("error")
    limits = {"max_convex_hull": _MAX_PIECES, "decimate": True, "max_ch_vertex": _MAX_VERTICES}
    search = {"mcts_iterations": 40, "mcts_nodes": 10, "mcts_max_depth": 2}
    return [points for points, _ in coacd.run_coacd(coacd.Mesh(mesh.vertices, mesh.faces), 0.08, **limits, **search)]


def object_usd(item: MeshObject, density: float, num_pieces: int) -> Path:
    """Return a USD body with this many colliders. Worlds need equal numbers, so spare ones are specks inside."""
    solid: Any = item.surface if item.surface.is_volume else trimesh.util.concatenate(item.pieces)
    core = max(item.pieces, key=lambda piece: piece.volume)
    speck = trimesh.creation.box([1e-3] * 3).apply_translation(core.center_mass)
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    stage.SetDefaultPrim(body := UsdGeom.Xform.Define(stage, "/object").GetPrim())
    UsdPhysics.RigidBodyAPI.Apply(body)
    write_mass(body, density * solid.volume, solid.center_mass, density * solid.moment_inertia)
    for index, piece in enumerate([*item.pieces, *[speck] * (num_pieces - len(item.pieces))]):
        mesh = UsdGeom.Mesh.Define(stage, f"/object/piece_{index}")
        mesh.CreatePointsAttr([Gf.Vec3f(*point) for point in piece.vertices])
        mesh.CreateFaceVertexCountsAttr([3] * len(piece.faces))
        mesh.CreateFaceVertexIndicesAttr(piece.faces.flatten().tolist())
        UsdPhysics.CollisionAPI.Apply(mesh.GetPrim())
        UsdPhysics.MeshCollisionAPI.Apply(mesh.GetPrim()).CreateApproximationAttr(UsdPhysics.Tokens.convexHull)
    content = stage.GetRootLayer().ExportToString().encode()
    return cached("objects", "object.usda", content, lambda path: path.write_bytes(content))
