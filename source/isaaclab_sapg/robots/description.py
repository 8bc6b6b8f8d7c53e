"""The vocabulary of a built-in robot. Frames follow URDF: a link's frame is its joint's frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

Vec3 = tuple[float, float, float]
ORIGIN: Vec3 = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Box:
    """A box between two opposite corners [m], aligned with its link's axes."""

    lower: Vec3
    upper: Vec3
    color: Vec3
    collides: bool = True

    @property
    def size(self) -> np.ndarray:
        return np.subtract(self.upper, self.lower)

    def pose(self) -> tuple[np.ndarray, Rotation]:
        return np.add(self.lower, self.upper) / 2, Rotation.identity()


@dataclass(frozen=True)
class Capsule:
    """All points within ``radius`` of the segment from ``start`` to ``end`` [m]."""

    start: Vec3
    end: Vec3
    radius: float
    color: Vec3
    collides: bool = True

    @property
    def length(self) -> float:
        return float(np.linalg.norm(np.subtract(self.end, self.start)))

    def pose(self) -> tuple[np.ndarray, Rotation]:
        """Return the centre, and the rotation that takes z onto the segment."""
        return np.add(self.start, self.end) / 2, align((0, 0, 1), np.subtract(self.end, self.start))


@dataclass(frozen=True)
class Sphere:
    """A ball [m]."""

    center: Vec3
    radius: float
    color: Vec3
    collides: bool = True

    def pose(self) -> tuple[np.ndarray, Rotation]:
        return np.array(self.center, dtype=float), Rotation.identity()


Shape = Box | Capsule | Sphere


@dataclass(frozen=True)
class Joint:
    """What attaches a link to its parent: a hinge, or a weld if it has no limits."""

    name: str
    parent: str
    xyz: Vec3 = ORIGIN
    """Position in the parent's frame [m]."""
    rpy: Vec3 = ORIGIN
    """Roll, pitch and yaw about the parent's fixed axes [rad]."""
    limits: tuple[float, float] | None = None
    """Lowest and highest angle [rad]."""
    axis: Vec3 = (0.0, 0.0, 1.0)

    @property
    def rotation(self) -> Rotation:
        return Rotation.from_euler("xyz", self.rpy)


@dataclass(frozen=True)
class Link:
    """One rigid body."""

    name: str
    joint: Joint | None
    """None for the root."""
    mass: float
    """[kg]"""
    com: Vec3
    """Centre of mass [m]."""
    moments: Vec3
    """Ixx, Iyy, Izz about the centre of mass [kg m^2]."""
    products: Vec3 = ORIGIN
    """Ixy, Ixz, Iyz [kg m^2]."""
    shapes: tuple[Shape, ...] = ()

    @property
    def inertia(self) -> np.ndarray:
        (xx, yy, zz), (xy, xz, yz) = self.moments, self.products
        return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


@dataclass(frozen=True)
class Robot:
    """A tree of links, parents first."""

    name: str
    links: tuple[Link, ...]
    fixed_base: bool

    @property
    def hinges(self) -> list[Joint]:
        return [link.joint for link in self.links if link.joint and link.joint.limits]


def align(source: Vec3 | np.ndarray, target: Vec3 | np.ndarray) -> Rotation:
    """Return the shortest rotation that turns one direction onto another."""
    return Rotation.align_vectors([target], [source])[0]
