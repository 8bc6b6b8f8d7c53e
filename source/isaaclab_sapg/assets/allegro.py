"""Wonik Robotics' Allegro hand, with the figures of the IsaacGymEnvs descriptions.

The hand on its own and the one on the Kuka arm have different masses there, and only the first has fingertips. Some of
their inertia tensors are physically impossible, so only the diagonals are kept.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import pi, radians

from .description import ORIGIN, Box, Capsule, Joint, Link, Robot, Shape, Sphere, Vec3

FINGERS = ("index", "middle", "ring", "thumb")

Masses = Sequence[tuple[float, Vec3, Vec3]]
"""The mass, centre of mass and moments of a finger's four links."""

_DARK = (0.13, 0.13, 0.15)
_METAL = (0.55, 0.56, 0.6)
_PAD = (0.95, 0.95, 0.92)
_FLEXION = (-0.2792, 1.7278)
_PALM = (
    Box((-0.016, -0.0499, -0.041), (0.0423, 0.0674, 0), _DARK),
    # The heel is narrower, which leaves the thumb room to swing round to the front.
    Box((-0.0579, -0.016, -0.041), (-0.016, 0.0674, 0), _DARK),
    Capsule((-0.0199, 0.0088, -0.0603), (0.0043, 0.0088, -0.0603), 0.038, _DARK),
)


def _phalanx(length: float) -> tuple[Capsule, Sphere]:
    bone = Capsule((0.004, -0.0024, 0), (length - 0.004, -0.0024, 0), 0.0125, _DARK)
    return bone, Sphere((0, -0.0024, 0), 0.0135, _METAL, collides=False)


def _pad(reach: float) -> tuple[Capsule]:
    return (Capsule((0.006, -0.001, 0), (reach - 0.012, -0.001, 0), 0.012, _PAD),)


def _chain(name: str, masses: Masses, *parts: tuple[Vec3, Vec3, tuple[float, float], tuple[Shape, ...]]) -> list[Link]:
    """Each part is a joint's position, orientation and limits, and its link's shapes."""
    links: list[Link] = []
    for index, (mass, (xyz, rpy, limits, shapes)) in enumerate(zip(masses, parts, strict=True)):
        joint = Joint(f"{name}_joint_{index}", links[-1].name if links else "palm_link", xyz, rpy, limits)
        links.append(Link(f"{name}_link_{index}", joint, *mass, shapes=shapes))
    return links


def _finger(name: str, masses: Masses, reach: float, base: Vec3, splay: float) -> list[Link]:
    knuckle = Box((-0.0098, -0.0135, -0.0157), (0.0098, 0.0135, 0.0063), _DARK, collides=False)
    return _chain(
        name,
        masses,
        (base, (pi, -pi / 2, splay), (-0.5585, 0.5585), (knuckle,)),
        (ORIGIN, (pi, -pi / 2, pi / 2), _FLEXION, _phalanx(0.054)),
        ((0.054, 0, 0), ORIGIN, _FLEXION, _phalanx(0.0384)),
        ((0.0384, 0, 0), ORIGIN, _FLEXION, _pad(reach)),
    )


def _thumb(masses: Masses, reach: float) -> list[Link]:
    base = Box((-0.008, -0.0375, -0.0325), (0.026, 0.008, 0.0108), _DARK)
    shaft = Capsule((0, 0, 0.045), (0, 0, 0.05), 0.0115, _DARK)
    return _chain(
        "thumb",
        masses,
        ((-0.0367482, -0.0081281, -0.0295), (-pi / 2, -pi / 2, radians(85)), (0.2792, 1.5708), (base,)),
        ((0.005, 0, 0), (pi / 2, 0, 0), (-0.3316, 1.1519), (shaft,)),
        ((0, 0, 0.0554), (pi, -pi / 2, 0), _FLEXION, _phalanx(0.0514)),
        ((0.0514, 0, 0), ORIGIN, (-0.2792, 1.7627), _pad(reach)),
    )


def allegro_links(mount: Joint | None, palm_x: float, finger: Masses, thumb: Masses, tip: float) -> tuple[Link, ...]:
    """Return the hand's links.

    ``mount`` attaches its flange, and ``palm_x`` is the palm's offset from that. ``tip`` is what the fingertips add to
    the length of the last links [m].
    """
    flange, reach = Sphere((0, 0, -0.008), 0.038, _METAL), 0.037 + tip
    palm_joint = Joint("allegro_mount_joint", "allegro_mount", (palm_x, -0.02063, 0.08086), (0, -pi / 2, pi / 4))
    return (
        Link("allegro_mount", mount, 0.05, ORIGIN, (1e-4, 1e-4, 1e-4), shapes=(flange,)),
        Link("palm_link", palm_joint, 0.4154, ORIGIN, (1e-4, 1e-4, 1e-4), shapes=_PALM),
        *_finger("index", finger, reach, (0.0514302, -0.03632, -0.0113), radians(-5)),
        *_finger("middle", finger, reach, (0.0537375, 0.0087771, -0.0113), 0.0),
        *_finger("ring", finger, reach, (0.0514302, 0.0538749, -0.0113), radians(5)),
        *_thumb(thumb, 0.052 + tip),
    )


# The last link of each finger includes its 21 g sensor tip.
_FINGER = (
    (0.0119, ORIGIN, (1.0167e-6, 6.4768e-7, 1.0167e-6)),
    (0.065, ORIGIN, (7.9565e-5, 2.4709e-5, 7.9565e-5)),
    (0.0355, ORIGIN, (2.6398e-5, 1.3495e-5, 2.6398e-5)),
    (0.0306, ORIGIN, (5.6692e-6, 4.6173e-6, 5.6692e-6)),
)
_THUMB = (
    (0.0176, ORIGIN, (1.8927e-5, 1.4301e-5, 1.8927e-5)),
    (0.0119, ORIGIN, (4.2425e-6, 4.5236e-6, 4.2425e-6)),
    (0.038, ORIGIN, (4.3044e-5, 1.4445e-5, 4.3044e-5)),
    (0.0598, ORIGIN, (3.389e-5, 1.5717e-5, 3.389e-5)),
)

ALLEGRO_HAND = Robot("allegro_hand", allegro_links(None, -0.008219, _FINGER, _THUMB, tip=0.025), fixed_base=True)
