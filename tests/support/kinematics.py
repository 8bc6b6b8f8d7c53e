"""Forward kinematics of a robot description, in float64 and with no simulator."""

import numpy as np
from scipy.spatial.transform import Rotation


def link_frames(robot, joint_pos, base=(0.0, 0.0, 0.0)):
    """Return each link's position and rotation matrix, by name."""
    angles = dict(zip((joint.name for joint in robot.hinges), joint_pos, strict=True))
    frames = {}
    for link in robot.links:
        if link.joint is None:
            frames[link.name] = np.array(base, dtype=float), np.eye(3)
            continue
        position, rotation = frames[link.joint.parent]
        turn = Rotation.from_rotvec(np.multiply(link.joint.axis, angles.get(link.joint.name, 0.0)))
        frames[link.name] = position + rotation @ link.joint.xyz, rotation @ (link.joint.rotation * turn).as_matrix()
    return frames


def point(frames, link, offset):
    position, rotation = frames[link]
    return position + rotation @ offset
