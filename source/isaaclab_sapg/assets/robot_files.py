"""Turns a user's URDF, MJCF or USD robot into one USD file that Isaac Lab can drive.

Newton's converters read the files. They only warn of a missing mesh or a skipped joint, so we check first.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np
from pxr import Gf, Sdf, Tf, Usd, UsdGeom, UsdPhysics, UsdUtils

from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.core.versions import VERSION

from .cache import cached
from .object_files import USD_SUFFIXES

_URDF_JOINTS = ("revolute", "continuous", "prismatic", "fixed")

Source = tuple[bytes, Callable[[str], str]]
"""All that a robot is made of, and a function that converts it into a folder and returns the USD file."""


def robot_usd(file: str | Path, fixed_base: bool | None = None) -> Path:
    """Return the robot's file in the cache. ``fixed_base`` is by default as the file has it, and true for a URDF."""
    file = Path(file).expanduser().resolve()
    if not file.is_file():
        raise InputError(f"There is no robot file {file}.")
    content, convert = _read_usd(file) if file.suffix.lower() in USD_SUFFIXES else _read_xml(file)

    def write(target: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                source = Usd.Stage.Open(convert(scratch))
            except (ValueError, Tf.ErrorException) as error:
                raise InputError(f"{file} cannot be converted: {error}") from error
            stage = Usd.Stage.Open(source.Flatten(addSourceFileComment=False))
            _make_drivable(stage, fixed_base, file)
            stage.GetRootLayer().Export(str(target))

    return cached("robots", "imported.usdc", content + f"{fixed_base}{VERSION}".encode(), write)


def _read_usd(file: Path) -> Source:
    try:
        layers, _, missing = UsdUtils.ComputeAllDependencies(Sdf.Layer.FindOrOpen(str(file)).identifier)
    except (Tf.ErrorException, AttributeError) as error:
        raise InputError(f"{file} is damaged, or is not a USD file.") from error
    if missing := [path for path in missing if Path(path).suffix in USD_SUFFIXES]:
        raise InputError(f"{file} refers to {missing[0]}, which does not exist.")
    return "".join(layer.ExportToString() for layer in layers).encode(), lambda _: str(file)


def _read_xml(file: Path) -> Source:
    try:
        root = ElementTree.parse(file).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"{file} is not a URDF, MJCF or USD file: {error}.") from error
    if any("xacro" in str(element.tag) for element in root.iter()):
        raise InputError(f"{file} has xacro macros. Expand them first: xacro {file.name} > robot.urdf")
    if root.tag not in ("robot", "mujoco"):
        raise InputError(f"{file} starts with <{root.tag}>. A URDF starts with <robot>, and an MJCF with <mujoco>.")
    return _read_urdf(file, root) if root.tag == "robot" else _read_mjcf(file)


def _read_urdf(file: Path, root: ElementTree.Element) -> Source:
    _check_urdf_joints(file, root)
    content = file.read_bytes()
    for mesh in root.iterfind("link/*/geometry/mesh"):
        path = _find_mesh(file, mesh.get("filename", ""))
        mesh.set("filename", str(path))
        content += path.read_bytes()
    root.set("name", "robot")  # The converter makes a file's name of it.

    def convert(folder: str) -> str:
        ElementTree.ElementTree(root).write(copy := Path(folder, "robot.urdf"))
        return _run_converter("urdf_usd_converter", copy)

    return content, convert


def _check_urdf_joints(file: Path, root: ElementTree.Element) -> None:
    masses = {
        link.get("name"): sum(float(mass.get("value", 0)) for mass in link.iterfind("inertial/mass"))
        for link in root.iterfind("link")
    }
    joints: list[tuple[Any, ...]] = [
        (joint, *(getattr(joint.find(end), "attrib", {}).get("link") for end in ("parent", "child")))
        for joint in root.iterfind("joint")
    ]

    def welded_mass(link: str | None) -> float:
        parts = (child for joint, parent, child in joints if parent == link and joint.get("type") == "fixed")
        return masses.get(link, 0.0) + sum(map(welded_mass, parts))

    if twice := [child for child, count in Counter(child for *_, child in joints).items() if count > 1]:
        raise InputError(f"{file}: the link '{twice[0]}' is the child of two joints. A URDF must be a tree.")
    for joint, parent, child in joints:
        if (kind := joint.get("type")) not in _URDF_JOINTS:
            raise InputError(
                f"{file}: the joint '{joint.get('name')}' is {kind}. Use one of: {', '.join(_URDF_JOINTS)}."
            )
        if unknown := {parent, child} - masses.keys():
            raise InputError(
                f"{file}: the joint '{joint.get('name')}' names the link '{unknown.pop()}', which is missing."
            )
        if kind != "fixed" and not welded_mass(child) > 0:
            raise InputError(f"{file}: the link '{child}' moves, and has no mass. Give it an <inertial>.")


def _find_mesh(urdf: Path, address: str) -> Path:
    """A package is a folder above the URDF, whatever its name, or beside one, or in ``ROS_PACKAGE_PATH``."""
    name = address.replace("\\", "/").removeprefix("file://")
    candidates = [urdf.parent / name]
    if name.startswith("package://"):
        package, _, inner = name.removeprefix("package://").partition("/")
        roots = [*urdf.parents, *map(Path, filter(None, os.getenv("ROS_PACKAGE_PATH", "").split(os.pathsep)))]
        candidates = [*(root / package / inner for root in roots), *(root / inner for root in roots)]
    if (found := next(filter(Path.is_file, candidates), None)) is None:
        hint = " Keep the URDF inside its package, or set ROS_PACKAGE_PATH." if name.startswith("package://") else ""
        raise InputError(f"{urdf} needs the mesh {address}, which was not found.{hint}")
    if found.suffix.lower() not in (".stl", ".obj", ".dae"):
        raise InputError(f"{urdf}: the mesh {address} must be an STL, OBJ or DAE file.")
    return found.resolve()


def _read_mjcf(file: Path) -> Source:
    try:
        spec = mujoco.MjSpec.from_file(str(file))
        model = spec.compile()
    except ValueError as error:
        raise InputError(f"{file}: {' '.join(str(error).split())}") from error
    for body in spec.bodies:
        names = ", ".join(f"'{joint.name}'" for joint in body.joints)
        if len(body.joints) > 1:
            raise InputError(f"{file}: the joints {names} share the body '{body.name}'. Give each a body of its own.")
        if body.joints and body.joints[0].type == mujoco.mjtJoint.mjJNT_BALL:
            raise InputError(f"{file}: the joint {names} is a ball. Use hinges and slides.")
    if sum(1 for body in spec.worldbody.bodies if body.bodies) != 1 or len(spec.worldbody.bodies) > 1:
        names = ", ".join(f"'{body.name}'" for body in spec.worldbody.bodies)
        raise InputError(f"{file} must hold one robot, and its <worldbody> has the bodies {names}. Remove the others.")
    mujoco.mj_saveModel(model, buffer=(content := np.empty(mujoco.mj_sizeModel(model), np.uint8)))

    def convert(folder: str) -> str:
        for geom in list(spec.worldbody.geoms):  # The task has a floor of its own.
            spec.delete(geom)
        for body in spec.bodies[1:]:  # The converter leaves a mass that follows from shapes to the simulator.
            body.name = body.name or f"body_{body.id}"  # Isaac Lab tells bodies apart by their names alone.
            compiled, body.explicitinertial = model.body(body.id), True
            body.mass, body.ipos, body.iquat = compiled.mass[0], compiled.ipos, compiled.iquat
            body.fullinertia[0], body.inertia = np.nan, compiled.inertia
        for joint in spec.joints:
            joint.name = joint.name or f"joint_{joint.id}"
        for motor in map(model.actuator, range(model.nu)):
            if motor.trntype == mujoco.mjtTrn.mjTRN_JOINT and (limit := _torque_limit(motor)):
                joint = spec.joints[motor.trnid[0]]
                joint.actfrclimited, joint.actfrcrange = mujoco.mjtLimited.mjLIMITED_TRUE, (-limit, limit)
        for part in (*spec.sensors, *spec.keys, *spec.actuators):  # Isaac Lab's actuators drive the joints.
            spec.delete(part)
        spec.modelname, spec.compiler.inertiafromgeom = "robot", mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        spec.meshdir, spec.texturedir = (str(file.parent / inner) for inner in (spec.meshdir, spec.texturedir))
        (copy := Path(folder, "robot.xml")).write_text(spec.to_xml())
        return _run_converter("mujoco_usd_converter", copy)

    return content.tobytes(), convert


def _run_converter(module: str, file: Path) -> str:
    """It needs a process of its own, because USD takes in new schemas only before its first use."""
    command = [sys.executable, "-m", module, str(file), str(file.parent), "--no-physics-scene"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode:
        raise ValueError(result.stdout.strip()[-400:])
    return str(file.with_suffix(".usda"))


def _torque_limit(motor: Any) -> float:
    """Return the most that an actuator gives its joint, or 0 if it has no limit."""
    is_plain_motor = motor.biastype == mujoco.mjtBias.mjBIAS_NONE and motor.ctrllimited
    force = motor.forcerange if motor.forcelimited else motor.gainprm[0] * motor.ctrlrange * is_plain_motor
    return float(np.abs(force * motor.gear[0]).max())


def _make_drivable(stage: Usd.Stage, fixed_base: bool | None, file: Path) -> None:
    """Give every joint a drive, make mesh colliders convex, and fix or free the base."""
    while instances := [prim for prim in stage.Traverse() if prim.IsInstance()]:
        for prim in instances:
            prim.SetInstanceable(False)
    joints = [UsdPhysics.Joint(prim) for prim in stage.Traverse() if prim.IsA(UsdPhysics.Joint)]
    bodies = {prim.GetPath(): prim for prim in stage.Traverse() if prim.HasAPI(UsdPhysics.RigidBodyAPI)}
    if not stage.GetDefaultPrim() or all(joint.GetPrim().IsA(UsdPhysics.FixedJoint) for joint in joints):
        raise InputError(f"{file} has no joint that moves, or no default prim.")
    if UsdGeom.GetStageMetersPerUnit(stage) != 1 and UsdGeom.StageHasAuthoredMetersPerUnit(stage):
        raise InputError(f"{file} is not in metres. Scale it, and set its metersPerUnit to 1.")
    anchors, children = [], set()
    for joint in joints:
        prim = joint.GetPrim()
        ends = [
            path for end in (joint.GetBody0Rel(), joint.GetBody1Rel()) for path in end.GetTargets() if path in bodies
        ]
        if len(ends) < 2:
            anchors.append(prim)
        children.update(ends[1:])
        if prim.IsA(UsdPhysics.RevoluteJoint) or prim.IsA(UsdPhysics.PrismaticJoint):
            drive = UsdPhysics.DriveAPI.Apply(prim, "angular" if prim.IsA(UsdPhysics.RevoluteJoint) else "linear")
            if not drive.GetStiffnessAttr().Get():  # Newton makes a servo only of a drive with gains.
                drive.CreateStiffnessAttr(1.0)
            for name in ("urdf:limit:effort", "mjc:actuatorfrcrange:max"):
                if prim.HasAttribute(name) and (limit := prim.GetAttribute(name).Get()):
                    drive.CreateMaxForceAttr(limit)
        elif not prim.IsA(UsdPhysics.FixedJoint):
            raise InputError(f"{file}: the joint '{prim.GetName()}' is neither revolute, prismatic nor fixed.")
    for prim in stage.Traverse():
        if prim.IsA(UsdGeom.Mesh) and prim.HasAPI(UsdPhysics.CollisionAPI):
            approximation = UsdPhysics.MeshCollisionAPI.Apply(prim).GetApproximationAttr()
            if approximation.Get() == UsdPhysics.Tokens.none:
                approximation.Set(UsdPhysics.Tokens.convexHull)
    base = next(prim for path, prim in bodies.items() if path not in children)
    if fixed_base is False:
        for anchor in anchors:
            if not anchor.IsA(UsdPhysics.FixedJoint):
                raise InputError(
                    f"{file}: the joint '{anchor.GetName()}' joins the robot to the world, so it cannot float."
                )
            stage.RemovePrim(anchor.GetPath())
    elif fixed_base and not anchors:
        anchor = UsdPhysics.FixedJoint.Define(stage, stage.GetDefaultPrim().GetPath().AppendChild("base_anchor"))
        pose = UsdGeom.XformCache().GetLocalToWorldTransform(base)
        anchor.CreateBody1Rel().AddTarget(base.GetPath())
        anchor.CreateLocalPos0Attr(Gf.Vec3f(pose.ExtractTranslation()))
        anchor.CreateLocalRot0Attr(Gf.Quatf(pose.ExtractRotationQuat()))
    for prim in stage.Traverse():
        for schema in ("NewtonArticulationRootAPI", "PhysicsArticulationRootAPI"):  # The first implies the second.
            prim.RemoveAppliedSchema(schema)
    is_fixed = bool(anchors) if fixed_base is None else fixed_base
    UsdPhysics.ArticulationRootAPI.Apply(stage.GetDefaultPrim() if is_fixed else base)
