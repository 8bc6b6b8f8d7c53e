"""A ground plane that needs no download."""

from __future__ import annotations

from typing import Any

from isaaclab.sim import GroundPlaneCfg, bind_physics_material, get_current_stage
from pxr import Usd, UsdGeom, UsdPhysics


def spawn_ground(prim_path: str, cfg: GroundPlaneCfg, *args: Any, **kwargs: Any) -> Usd.Prim:
    """Spawn the plane z = 0, with the config's physics material."""
    stage = get_current_stage()
    root = UsdGeom.Xform.Define(stage, prim_path)
    plane = UsdGeom.Plane.Define(stage, f"{prim_path}/plane")
    plane.CreateWidthAttr(2000.0)
    plane.CreateLengthAttr(2000.0)
    plane.CreateDisplayColorAttr([(0.42, 0.46, 0.52)])
    UsdPhysics.CollisionAPI.Apply(plane.GetPrim())
    cfg.physics_material.func(f"{prim_path}/material", cfg.physics_material)
    bind_physics_material(f"{prim_path}/plane", f"{prim_path}/material")
    return root.GetPrim()
