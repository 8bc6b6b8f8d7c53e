"""Draws the built-in robots with the meshes of the package example-robot-data. It changes no physics."""

from __future__ import annotations

from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import newton
import numpy as np
import warp as wp

from isaaclab_sapg.assets.kinematics import link_poses

_URDFS = {
    "anymal.ANYMAL_C": "anymal_c_simple_description/urdf/anymal.urdf",
    "a1.A1": "a1_description/urdf/a1.urdf",
    "franka.FRANKA": "panda_description/urdf/panda.urdf",
}


def dress(builder: newton.ModelBuilder, spawn: Any, bodies: dict[str, int]) -> None:
    """Replace the shapes of a robot's ``bodies``, given by name, if there are meshes of it."""
    if (description := getattr(spawn, "description", None)) not in _URDFS or spawn.usd_path:
        return
    try:
        share = Path(str(distribution("example-robot-data").locate_file("cmeel.prefix/share")))
    except PackageNotFoundError:
        return
    text = (share / "example-robot-data" / "robots" / _URDFS[description]).read_text()
    real = newton.ModelBuilder()
    real.add_urdf(text.replace("package://", f"{share}/"), floating=False, hide_visuals=False)
    # The two models have other frames for some links, but lie alike where all joints are at zero.
    robot = resolve_name(f"isaaclab_sapg.assets.{description}")
    ours = link_poses(robot, np.zeros(len(robot.movable_joints)))
    poses, owners = {-1: wp.transform_identity()}, {-1: robot.links[0].name}
    for parent, child, offset in zip(real.joint_parent, real.joint_child, real.joint_X_p, strict=True):
        name = real.body_label[child].rpartition("/")[2]
        poses[child], owners[child] = poses[parent] * offset, name if name in bodies else owners[parent]
    for shape, body in enumerate(builder.shape_body):
        if body in bodies.values():
            builder.shape_flags[shape] &= ~newton.ShapeFlags.VISIBLE
    for shape, body in enumerate(real.shape_body):
        if real.shape_source[shape] is not None and not real.shape_flags[shape] & newton.ShapeFlags.COLLIDE_SHAPES:
            position, rotation = ours[owners[body]]
            pose = (
                wp.transform_inverse(wp.transform(position, rotation.as_quat()))
                * poses[body]
                * real.shape_transform[shape]
            )
            looks = {
                "mesh": real.shape_source[shape],
                "scale": real.shape_scale[shape],
                "color": real.shape_color[shape],
            }
            builder.add_shape_mesh(bodies[owners[body]], xform=pose, cfg=builder.ShapeConfig(density=0.0), **looks)
