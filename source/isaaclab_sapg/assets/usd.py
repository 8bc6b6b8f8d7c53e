"""Writes a robot description as a USD articulation, into a cache."""

from __future__ import annotations

from math import degrees
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics
from scipy.spatial.transform import Rotation

from isaaclab_sapg.runs.folder import write_atomically

from .cache import cached
from .description import Box, Capsule, Joint, Link, Robot, Shape, align
from .kinematics import Pose, link_poses


def cached_usd(robot: Robot) -> Path:
    """Return the path of the robot's USD file, written on first use."""
    stage = _build_stage(robot)
    content = stage.GetRootLayer().ExportToString().encode()
    path = cached("robots", f"{robot.name}.usda", content, lambda partial: partial.write_bytes(content))
    if path.read_bytes() != content:  # It has been damaged or edited.
        write_atomically(path, content)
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
    write_mass(body.GetPrim(), link.mass, link.com, link.inertia)
    for index, shape in enumerate(link.shapes):
        _write_shape(stage, path.AppendChild(f"shape_{index}"), shape)


def write_mass(body: Usd.Prim, total: float, center: Any, inertia: np.ndarray) -> None:
    moments, axes = np.linalg.eigh(inertia)
    mass = UsdPhysics.MassAPI.Apply(body)
    mass.CreateMassAttr(float(total))
    mass.CreateCenterOfMassAttr(Gf.Vec3f(*center))
    mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*moments))
    mass.CreatePrincipalAxesAttr(_quaternion(Rotation.from_matrix(axes * np.sign(np.linalg.det(axes)))))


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
