"""Reads from a robot's USD file what a first task needs: its sizes, and gains that suit its masses."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import NamedTuple

import newton
import numpy as np
import warp as wp
from newton.solvers import SolverMuJoCo
from newton.usd import SchemaResolverMjc, SchemaResolverNewton, SchemaResolverPhysx
from scipy.spatial.transform import Rotation

_BANDWIDTH = 20.0
"""Of a joint's servo [rad/s]."""
_GRAVITY = 9.81


class Motor(NamedTuple):
    stiffness: float
    damping: float
    rest: float
    """The position nearest to zero that keeps clear of the limits."""


class RobotFacts(NamedTuple):
    is_fixed: bool
    motors: dict[str, Motor]
    """By joint. One that mimics another has none."""
    followers: dict[str, float]
    """The other joints' positions at rest."""
    bodies: list[str]
    tip: str
    """The body that the most joints move."""
    size: float
    """How far the robot reaches from its base [m]."""
    clearance: float
    """How far the base must be raised for the robot to stand on the floor [m]."""


def inspect_robot(usd: Path) -> RobotFacts:
    builder = newton.ModelBuilder()
    SolverMuJoCo.register_custom_attributes(builder)
    resolvers = [SchemaResolverNewton(), SchemaResolverPhysx(), SchemaResolverMjc()]
    builder.add_usd(str(usd), schema_resolvers=resolvers, load_visual_shapes=False)
    moving = [
        j
        for j, kind in enumerate(builder.joint_type)
        if kind in (newton.JointType.REVOLUTE, newton.JointType.PRISMATIC)
    ]
    for joint in moving:
        low, high = (x[builder.joint_qd_start[joint]] for x in (builder.joint_limit_lower, builder.joint_limit_upper))
        margin = min(0.25 * (high - low), 1.0)
        builder.joint_q[builder.joint_q_start[joint]] = float(np.clip(0.0, low + margin, high - margin))
    model = builder.finalize("cpu", skip_all_validations=True)
    state = model.state()
    newton.eval_fk(model, model.joint_q, model.joint_qd, state)
    poses, masses = [wp.transform(*pose) for pose in state.body_q.numpy()], np.array(builder.body_mass)
    origins = np.array([pose.p for pose in poses])
    centers = np.array(
        [wp.transform_point(pose, wp.vec3(*com)) for pose, com in zip(poses, builder.body_com, strict=True)]
    )
    moments = np.array([np.trace(np.reshape(inertia, (3, 3))) / 3 for inertia in builder.body_inertia])

    moved_by: dict[int, set[int]] = {-1: set()}
    for joint, (parent, child) in enumerate(zip(builder.joint_parent, builder.joint_child, strict=True)):
        moved_by[child] = moved_by[parent] | ({joint} & {*moving})
    base, is_fixed = origins[builder.joint_child[0]], newton.JointType.FREE not in builder.joint_type
    distances = np.linalg.norm(origins - base, axis=1)
    height = 0.0 if is_fixed else base[2] - _lowest_point(builder, poses)
    motors, followers = {}, {}
    for joint in moving:
        carried = [body for body in range(len(masses)) if joint in moved_by[body]]
        levers = np.square(centers[carried] - origins[builder.joint_child[joint]]).sum(1)
        is_hinge = builder.joint_type[joint] == newton.JointType.REVOLUTE
        inertia = (masses[carried] @ levers + moments[carried].sum()) if is_hinge else masses[carried].sum()
        inertia += builder.joint_armature[builder.joint_qd_start[joint]]
        stiffness = max(inertia * _BANDWIDTH**2, 0.5 * masses.sum() * _GRAVITY * height)  # Legs carry the weight.
        name, rest = builder.joint_label[joint].rpartition("/")[2], builder.joint_q[builder.joint_q_start[joint]]
        if joint in builder.constraint_mimic_joint0:
            followers[name] = rest
        else:
            motors[name] = Motor(stiffness, 1.4 * np.sqrt(stiffness * inertia), rest)
    tip = max(range(len(masses)), key=lambda body: (len(moved_by[body]), distances[body]))
    size = max(distances.max(), np.linalg.norm(centers - base, axis=1).max())
    bodies = [label.rpartition("/")[2] for label in builder.body_label]
    return RobotFacts(is_fixed, motors, followers, bodies, bodies[tip], size, height)


def _lowest_point(builder: newton.ModelBuilder, poses: list[wp.transform]) -> float:
    """Each shape counts as the box around it."""
    heights = [pose.p[2] for pose in poses]
    for shape, body in enumerate(builder.shape_body):
        a, b, _ = scale = np.array(builder.shape_scale[shape])
        halves = {
            newton.GeoType.SPHERE: (a, a, a),
            newton.GeoType.CAPSULE: (a, a, a + b),
            newton.GeoType.CYLINDER: (a, a, b),
        }
        corners = np.array(list(product((-1, 1), repeat=3))) * halves.get(builder.shape_type[shape], scale)
        points = corners if builder.shape_source[shape] is None else builder.shape_source[shape].vertices * scale
        pose = poses[body] * wp.transform(*builder.shape_transform[shape])
        heights.append(pose.p[2] + Rotation.from_quat(list(pose.q)).apply(points)[:, 2].min())
    return float(min(heights))
