"""Forward kinematics of a description, with no simulator."""

from __future__ import annotations

from itertools import combinations

import numpy as np
from scipy.spatial.transform import Rotation

from .description import Capsule, Robot, Sphere

Pose = tuple[np.ndarray, Rotation]


def link_poses(robot: Robot, joint_pos: np.ndarray) -> dict[str, Pose]:
    """Return each link's pose in the root's frame. ``joint_pos`` is ``[J]``, or ``[B, J]`` for a batch."""
    joint_pos = np.asarray(joint_pos, dtype=float)
    values = dict(zip((joint.name for joint in robot.movable_joints), joint_pos.T, strict=True))
    zero = np.zeros((*joint_pos.shape[:-1], 3))
    poses = {robot.links[0].name: (zero, Rotation.from_rotvec(zero))}
    for link in robot.links:
        if joint := link.joint:
            position, rotation = poses[joint.parent]
            position, rotation = position + rotation.apply(joint.xyz), rotation * joint.rotation
            if joint.limits:
                motion = np.multiply.outer(values[joint.name], np.array(joint.axis) / np.linalg.norm(joint.axis))
                if joint.slides:
                    position = position + rotation.apply(motion)
                else:
                    rotation = rotation * Rotation.from_rotvec(motion)
            poses[link.name] = position, rotation
    return poses


def touches_itself(robot: Robot, joint_pos: np.ndarray) -> np.ndarray:
    """Return in which poses ``[B, J]`` the capsules and spheres of two links that are no neighbours overlap."""
    poses, neighbours = link_poses(robot, joint_pos), set(robot.neighbours())
    segments: list[tuple[str, float, np.ndarray, np.ndarray]] = []
    for link in robot.links:
        position, rotation = poses[link.name]
        for shape in link.colliders:
            if isinstance(shape, Capsule | Sphere):
                ends = (shape.start, shape.end) if isinstance(shape, Capsule) else (shape.center, shape.center)
                start, end = (position + rotation.apply(point) for point in ends)
                segments.append((link.name, shape.radius, start, end))
    touching = np.zeros(len(joint_pos), dtype=bool)
    for (a, radius_a, start_a, end_a), (b, radius_b, start, end) in combinations(segments, 2):
        if a != b and (a, b) not in neighbours:
            offsets, along = np.linspace(start_a, end_a, 17) - start, end - start
            share = ((offsets * along).sum(-1) / (along * along).sum(-1).clip(min=1e-12)).clip(0, 1)
            touching |= np.linalg.norm(offsets - share[..., None] * along, axis=-1).min(0) < radius_a + radius_b
    return touching
