"""Writes a robot description as a USD articulation, into a cache."""

from __future__ import annotations

import hashlib
import os
import tempfile
from math import degrees
from pathlib import Path

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics
from scipy.spatial.transform import Rotation

from .description import Box, Capsule, Joint, Link, Robot, Shape, align
from .kinematics import Pose, link_poses


def cached_usd(robot: Robot) -> Path:
    """Return the path of the robot's USD file, written on first use.

    The name is a hash of the content, and the file appears in one step, so processes can share the cache.
    """
    stage = _build_stage(robot)
    text = stage.GetRootLayer().ExportToString()
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "isaaclab_sapg" / "robots"
    path = folder / f"{robot.name}-{hashlib.sha256(text.encode()).hexdigest()[:16]}.usda"
    if path.is_file() and path.read_text() == text:
        return path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as partial:
            partial.write(text)
        os.replace(partial.name, path)
    except OSError as error:
        raise OSError(f"Cannot write the robot cache {folder}. Set XDG_CACHE_HOME to a writable folder.") from error
    return path


def _build_stage(robot: Robot) -> Usd.Stage:
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    root = UsdGeom.Xform.Define(stage, f"/{robot.name}").GetPrim()
    stage.SetDefaultPrim(root)
    child = root.GetPath().AppendChild

    poses = link_poses(robot, np.zeros(len(robot.movable_joints)))
    for link in robot.links:
        _write_link(stage, child(link.name), link, poses[link.name])
        if link.joint is not None:
            _write_joint(stage, child(link.name), link.joint)
    base = child(robot.links[0].name)
    if robot.fixed_base:
        UsdPhysics.FixedJoint.Define(stage, child("root_joint")).CreateBody1Rel().AddTarget(base)
    if robot.movable_joints:
        UsdPhysics.ArticulationRootAPI.Apply(root if robot.fixed_base else stage.GetPrimAtPath(base))
    for a, b in robot.neighbours():
        UsdPhysics.FilteredPairsAPI.Apply(stage.GetPrimAtPath(child(a))).CreateFilteredPairsRel().AddTarget(child(b))
    return stage


def _write_link(stage: Usd.Stage, path: Sdf.Path, link: Link, pose: Pose) -> None:
    body = UsdGeom.Xform.Define(stage, path)
    _place(body, pose)
    UsdPhysics.RigidBodyAPI.Apply(body.GetPrim())
    moments, axes = np.linalg.eigh(link.inertia)
    mass = UsdPhysics.MassAPI.Apply(body.GetPrim())
    mass.CreateMassAttr(link.mass)
    mass.CreateCenterOfMassAttr(Gf.Vec3f(*link.com))
    mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*moments))
    mass.CreatePrincipalAxesAttr(_quaternion(Rotation.from_matrix(axes * np.sign(np.linalg.det(axes)))))
    for index, shape in enumerate(link.shapes):
        _write_shape(stage, path.AppendChild(f"shape_{index}"), shape)


def _write_shape(stage: Usd.Stage, path: Sdf.Path, shape: Shape) -> None:
    if isinstance(shape, Box):
        geometry = UsdGeom.Cube.Define(stage, path)
        geometry.CreateSizeAttr(1.0)
    elif isinstance(shape, Capsule):
        geometry = UsdGeom.Capsule.Define(stage, path)
        geometry.CreateRadiusAttr(shape.radius)
        geometry.CreateHeightAttr(shape.length)
    else:
        geometry = UsdGeom.Sphere.Define(stage, path)
        geometry.CreateRadiusAttr(shape.radius)
    _place(geometry, shape.pose())
    if isinstance(shape, Box):
        geometry.AddScaleOp().Set(Gf.Vec3f(*shape.size))
    # Descriptions hold sRGB colours and USD holds linear ones.
    geometry.CreateDisplayColorAttr([Gf.ConvertDisplayToLinear(Gf.Vec3f(*shape.color))])
    if shape.collides:
        UsdPhysics.CollisionAPI.Apply(geometry.GetPrim())


def _write_joint(stage: Usd.Stage, child: Sdf.Path, joint: Joint) -> None:
    root = child.GetParentPath()
    movable = UsdPhysics.PrismaticJoint if joint.slides else UsdPhysics.RevoluteJoint
    prim = (movable if joint.limits else UsdPhysics.FixedJoint).Define(stage, root.AppendChild(joint.name))
    prim.CreateBody0Rel().AddTarget(root.AppendChild(joint.parent))
    prim.CreateBody1Rel().AddTarget(child)
    # A USD joint moves along a coordinate axis, so both of its frames are turned to put z on the true one.
    to_axis = align((0, 0, 1), joint.axis)
    prim.CreateLocalPos0Attr(Gf.Vec3f(*joint.xyz))
    prim.CreateLocalRot0Attr(_quaternion(joint.rotation * to_axis))
    prim.CreateLocalPos1Attr(Gf.Vec3f(0))
    prim.CreateLocalRot1Attr(_quaternion(to_axis))
    if joint.limits is not None:
        prim.CreateAxisAttr(UsdPhysics.Tokens.z)
        lower, upper = joint.limits if joint.slides else map(degrees, joint.limits)
        prim.CreateLowerLimitAttr(lower)
        prim.CreateUpperLimitAttr(upper)
        # Newton gives a joint a position servo only if its drive has gains. The actuator config replaces them.
        drive = UsdPhysics.DriveAPI.Apply(prim.GetPrim(), "linear" if joint.slides else "angular")
        drive.CreateStiffnessAttr(1.0)
        drive.CreateDampingAttr(0.1)
    if joint.follows is not None:
        _write_mimic(prim.GetPrim(), root.AppendChild(joint.follows[0]), joint.follows[1])


def _write_mimic(joint: Usd.Prim, leader: Sdf.Path, ratio: float) -> None:
    """Newton reads PhysX's schema too."""
    prefix = "physxMimicJoint:rotZ"
    joint.AddAppliedSchema("PhysxMimicJointAPI:rotZ")
    joint.CreateRelationship(f"{prefix}:referenceJoint").AddTarget(leader)
    joint.CreateAttribute(f"{prefix}:referenceJointAxis", Sdf.ValueTypeNames.Token).Set("rotZ")
    joint.CreateAttribute(f"{prefix}:gearing", Sdf.ValueTypeNames.Float).Set(-ratio)


def _place(xform: UsdGeom.Xformable, pose: Pose) -> None:
    xform.AddTranslateOp().Set(Gf.Vec3d(*pose[0]))
    xform.AddOrientOp().Set(_quaternion(pose[1]))


def _quaternion(rotation: Rotation) -> Gf.Quatf:
    return Gf.Quatf(*rotation.as_quat(scalar_first=True))
