"""The vocabulary of a built-in robot. Frames follow URDF: a link's frame is its joint's frame."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.spatial.transform import Rotation

Vec3 = tuple[float, float, float]
ORIGIN: Vec3 = (0.0, 0.0, 0.0)
X: Vec3 = (1.0, 0.0, 0.0)
Y: Vec3 = (0.0, 1.0, 0.0)
Z: Vec3 = (0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Box:
    """A box between two opposite corners [m], aligned with its link's axes unless it has a ``yaw``."""

    lower: Vec3
    upper: Vec3
    color: Vec3
    collides: bool = True
    yaw: float = 0.0
    """Swings the box about its link's z axis [rad]."""

    @property
    def size(self) -> np.ndarray:
        return np.subtract(self.upper, self.lower)

    def pose(self) -> tuple[np.ndarray, Rotation]:
        rotation = Rotation.from_euler("z", self.yaw)
        return rotation.apply(np.add(self.lower, self.upper) / 2), rotation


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
    """What attaches a link to its parent: a hinge, a slider, or a weld if it has no limits."""

    name: str
    parent: str
    xyz: Vec3 = ORIGIN
    """Position in the parent's frame [m]."""
    rpy: Vec3 = ORIGIN
    """Roll, pitch and yaw about the parent's fixed axes [rad]."""
    limits: tuple[float, float] | None = None
    """Lowest and highest position [rad, m]."""
    axis: Vec3 = Z
    slides: bool = False
    follows: tuple[str, float] | None = None
    """Another hinge, and the multiple of its angle that this one is held at."""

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

    @property
    def colliders(self) -> list[Shape]:
        return [shape for shape in self.shapes if shape.collides]

    def with_mirrored_mass(self, x: int, y: int) -> Link:
        """Return the link with its mass distribution flipped along each axis whose sign is -1."""
        (cx, cy, cz), (xy, xz, yz) = self.com, self.products
        return replace(self, com=(x * cx, y * cy, cz), products=(x * y * xy, x * xz, y * yz))


@dataclass(frozen=True)
class Robot:
    """A tree of links, parents first."""

    name: str
    links: tuple[Link, ...]
    fixed_base: bool

    @property
    def movable_joints(self) -> list[Joint]:
        return [link.joint for link in self.links if link.joint and link.joint.limits]

    def neighbours(self) -> list[tuple[str, str]]:
        """Return the pairs of links whose colliders meet at a joint or are welded, and so must not collide.

        Links without colliders, such as the gimbals of a hip, do not keep two others apart.
        """
        solid = {link.name for link in self.links if link.colliders}
        piece: dict[str, str] = {}  # Links that are welded together are one piece, named after the first.
        carrier: dict[str, str | None] = {}
        for link in self.links:
            parent = piece[link.joint.parent] if link.joint else None
            piece[link.name] = parent if parent and link.joint and not link.joint.limits else link.name
            carrier.setdefault(piece[link.name], parent)
        solid_pieces = {piece[name] for name in solid}
        for name, parent in carrier.items():
            if parent is not None and parent not in solid_pieces:
                carrier[name] = carrier[parent]
        pairs = combinations((link.name for link in self.links if link.name in solid), 2)
        return [(a, b) for a, b in pairs if piece[a] in (piece[b], carrier[piece[b]])]


def align(source: Vec3 | np.ndarray, target: Vec3 | np.ndarray) -> Rotation:
    """Return the shortest rotation that turns one direction onto another."""
    return Rotation.align_vectors([target], [source])[0]
