"""Links whose mass follows from their shapes."""

from __future__ import annotations

from math import pi

import numpy as np

from .description import Capsule, Joint, Link, Sphere


def solid_link(name: str, joint: Joint | None, shapes: tuple[Capsule | Sphere, ...], density: float) -> Link:
    """Return a link made of these shapes. Where they overlap, the mass counts twice, as in MuJoCo."""
    masses, tensors = (density * np.array(values) for values in zip(*map(_volume_and_inertia, shapes), strict=True))
    centers = np.array([shape.pose()[0] for shape in shapes])
    com = masses @ centers / masses.sum()
    spread = (masses * (centers - com).T) @ (centers - com)
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = (tensors.sum(0) + spread.trace() * np.eye(3) - spread).tolist()
    return Link(name, joint, float(masses.sum()), tuple(com.tolist()), (xx, yy, zz), (xy, xz, yz), shapes)


def _volume_and_inertia(shape: Capsule | Sphere) -> tuple[float, np.ndarray]:
    """The inertia is per unit of density, about the shape's centre, in its link's axes."""
    radius, length = shape.radius, shape.length if isinstance(shape, Capsule) else 0.0
    tube, caps = pi * radius**2 * length, 4 / 3 * pi * radius**3
    along = (tube / 2 + 0.4 * caps) * radius**2
    across = tube * (radius**2 / 4 + length**2 / 12) + caps * (0.4 * radius**2 + length * (2 * length + 3 * radius) / 8)
    axes = shape.pose()[1].as_matrix()
    return tube + caps, axes @ np.diag([across, across, along]) @ axes.T
