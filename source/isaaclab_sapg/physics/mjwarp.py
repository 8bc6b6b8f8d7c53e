"""MuJoCo Warp for scenes whose shapes differ between worlds."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import warp as wp
from isaaclab.utils import replace
from isaaclab.utils.math import quat_apply
from isaaclab_newton.physics import NewtonMJWarpManager
from mujoco import mjtGeom
from mujoco_warp import OverflowType
from mujoco_warp._src import collision_gjk
from newton import Model, ModelFlags, ShapeFlags
from newton.solvers import SolverMuJoCo

from .meshes import assign_meshes, compiling_every_mesh

if TYPE_CHECKING:
    from isaaclab.assets import RigidObject

    from .mjwarp_cfg import CheckedMJWarpSolverCfg

# Reaching an iteration limit is flagged in the same mask, but drops no contact or constraint.
_BUFFER_OVERFLOWS = ~int(OverflowType.ITERATIONS | OverflowType.LS_ITERATIONS)

_SMALLEST_POOL = 256
"""A few worlds do not average out, and this much scratch space costs a megabyte."""

_FLAT = 0.02
"""Two faces within this angle [rad] touch in several points, and others in one.

With MuJoCo Warp's own 0.0016, a box steps over that range between two time steps, and rocks from corner to corner.
"""


class PatchedMuJoCoSolver(SolverMuJoCo):
    """Mends three silent faults in how Newton 1.6 hands shapes to MuJoCo."""

    def _convert_to_mjc(self, model: Model, *args: Any, **kwargs: Any) -> Any:
        """Newton gives every world the first one's meshes."""
        with compiling_every_mesh(model) as names:
            result = super()._convert_to_mjc(model, *args, **kwargs)
        if names:
            assign_meshes(self, names)
            self._update_geom_properties()
        return result

    def _update_geom_properties(self) -> None:
        super()._update_geom_properties()
        self._update_bounds()
        self._lower_height_fields()

    def _lower_height_fields(self) -> None:
        """MuJoCo counts heights from a field's lowest point. Newton allows for that once, then overwrites it."""
        positions, rotations = wp.to_torch(self.mjw_model.geom_pos), wp.to_torch(self.mjw_model.geom_quat)
        for geom in np.flatnonzero(self.mj_model.geom_type == mjtGeom.mjGEOM_HFIELD):
            lowest = self.model.shape_source[self.mjc_geom_to_newton_shape.numpy()[0, geom]].min_z
            offsets = positions.new_tensor((0, 0, lowest)).repeat(len(positions), 1)
            positions[:, geom] += quat_apply(rotations[:, geom].roll(-1, dims=1), offsets)

    def _update_bounds(self) -> None:
        """Recompute the broad phase's bounding spheres and boxes of all primitive shapes.

        Newton writes sizes per world but leaves every world with the bounds of the first, so a larger shape sinks
        into its neighbours before any contact is looked for.
        """
        model = self.mjw_model
        size, kind = wp.to_torch(model.geom_size), wp.to_torch(model.geom_type)
        if model.geom_aabb.shape[0] != len(size):
            tiled = model.geom_aabb.numpy().repeat(len(size), axis=0)
            model.geom_aabb = wp.array(tiled, dtype=wp.vec3, device=model.geom_aabb.device)
        radii, boxes = wp.to_torch(model.geom_rbound), wp.to_torch(model.geom_aabb)
        a, b, c = size.unbind(-1)
        for geom_type, radius, half_extents in (
            (mjtGeom.mjGEOM_SPHERE, a, (a, a, a)),
            (mjtGeom.mjGEOM_CAPSULE, a + b, (a, a, a + b)),
            (mjtGeom.mjGEOM_CYLINDER, torch.hypot(a, b), (a, a, b)),
            (mjtGeom.mjGEOM_ELLIPSOID, size.amax(-1), (a, b, c)),
            (mjtGeom.mjGEOM_BOX, size.norm(dim=-1), (a, b, c)),
        ):
            chosen = kind == int(geom_type)
            radii[:, chosen] = radius[:, chosen]
            boxes[:, chosen, 1] = torch.stack(half_extents, dim=-1)[:, chosen]


class NewtonCheckedMJWarpManager(NewtonMJWarpManager):
    """Runs :class:`PatchedMuJoCoSolver`, and reports overflows on request instead of a line per world and step."""

    solver_class = PatchedMuJoCoSolver

    @classmethod
    def _create_solver(cls, model: Model, solver_cfg: CheckedMJWarpSolverCfg) -> SolverMuJoCo:
        # Kernels take these constants in when they are first built, so the change holds for the whole process.
        collision_gjk.FACE_TOL, collision_gjk.EDGE_TOL = math.cos(_FLAT), math.sin(_FLAT)
        if solver_cfg.nconmax is None:
            solver_cfg = _with_buffers_for(model, solver_cfg)
        solver = cls.solver_class(model, **cls._filter_solver_kwargs(SolverMuJoCo, solver_cfg))
        solver.mjw_model.opt.warn_overflow = False
        # Newton does not pass this on. It sizes scratch space that each step allocates.
        if solver_cfg.nccdmax is not None:
            data = solver.mjw_data
            data.naccdmax = min(max(solver_cfg.nccdmax * data.nworld, _SMALLEST_POOL), data.naconmax)
        return solver

    @classmethod
    def resize_boxes(cls, asset: RigidObject, sizes: torch.Tensor) -> None:
        """Give a one-box rigid object the side lengths ``sizes`` ``[N, 3]`` [m], at its present density.

        Spawning a variant per size does the same, but takes minutes for a thousand sizes.
        """
        model, view = cls.get_model(), asset.root_view
        half_sizes = wp.to_torch(view.get_attribute("shape_scale", model))[:, 0, 0]
        masses = asset.data.body_mass.torch * (sizes / 2 / half_sizes).prod(dim=1, keepdim=True)
        moments = masses / 12 * (sizes.square().sum(dim=1, keepdim=True) - sizes.square())
        half_sizes[:] = sizes / 2
        wp.to_torch(view.get_attribute("shape_collision_radius", model))[:, 0, 0] = half_sizes.norm(dim=1)
        asset.set_masses_index(masses=masses)
        asset.set_inertias_index(inertias=moments.diag_embed().view(-1, 1, 9))
        cls.add_model_change(ModelFlags.SHAPE_PROPERTIES)

    @classmethod
    def take_overflows(cls) -> torch.Tensor:
        """Return which worlds lost contacts or constraints to a full buffer since the last call. Shape ``[N]``."""
        flags = wp.to_torch(cls._solver.mjw_data.overflow)
        overflowed = (flags & _BUFFER_OVERFLOWS) != 0
        flags.zero_()
        return overflowed

    @classmethod
    def buffer_usage(cls) -> dict[str, float]:
        """Return the share of the contact buffer, and of the fullest world's constraint buffer, in use now."""
        data = cls._solver.mjw_data
        contacts = max(data.nacon.numpy()[0], data.ncollision.numpy()[0])
        return {"contacts": float(contacts / data.naconmax), "constraints": float(data.nefc.numpy().max() / data.njmax)}


def _with_buffers_for(model: Model, cfg: CheckedMJWarpSolverCfg) -> CheckedMJWarpSolverCfg:
    """Make room for every shape to lie on a face. Newton would count the contacts of the first pose, which has few."""
    shapes = np.count_nonzero(model.shape_flags.numpy() & ShapeFlags.COLLIDE_SHAPES) // model.world_count
    contacts, dofs = int(np.clip(4 * shapes, 32, 256)), model.joint_dof_count // model.world_count
    return replace(cfg, nconmax=contacts, njmax=cfg.njmax or 4 * contacts + 2 * dofs)
