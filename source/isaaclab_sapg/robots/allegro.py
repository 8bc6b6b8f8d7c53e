"""Wonik Robotics' Allegro hand, with the figures of the IsaacGymEnvs description.

That description's finger inertia tensors are physically impossible, so only their diagonals are kept.
"""

from __future__ import annotations

from math import pi, radians

from .description import ORIGIN, Box, Capsule, Joint, Link, Sphere, Vec3

FINGERS = ("index", "middle", "ring", "thumb")

_DARK = (0.13, 0.13, 0.15)
_METAL = (0.55, 0.56, 0.6)
_PAD = (0.95, 0.95, 0.92)
_FLEXION = (-0.2792, 1.7278)
_SERVO = (5.1458e-5, 5.1458e-5, 6.125e-5)


def _phalanx(length: float) -> tuple[Capsule, Sphere]:
    bone = Capsule((0.004, -0.0024, 0), (length - 0.004, -0.0024, 0), 0.0125, _DARK)
    return bone, Sphere((0, -0.0024, 0), 0.0135, _METAL, collides=False)


def _pad(reach: float) -> tuple[Capsule]:
    return (Capsule((0.006, -0.001, 0), (reach - 0.012, -0.001, 0), 0.012, _PAD),)


def _finger(name: str, base: Vec3, splay: float) -> tuple[Link, ...]:
    joint, link = f"{name}_joint_", f"{name}_link_"
    knuckle = Box((-0.0098, -0.0135, -0.0157), (0.0098, 0.0135, 0.0063), _DARK, collides=False)
    return (
        Link(f"{link}0", Joint(f"{joint}0", "palm_link", base, (pi, -pi / 2, splay), (-0.5585, 0.5585)),
             0.005, ORIGIN, _SERVO, shapes=(knuckle,)),
        Link(f"{link}1", Joint(f"{joint}1", f"{link}0", ORIGIN, (pi, -pi / 2, pi / 2), _FLEXION),
             0.125164, (0.027, 0, 0), (6.39979e-6, 8.88687e-5, 9.13751e-5), shapes=_phalanx(0.054)),
        Link(f"{link}2", Joint(f"{joint}2", f"{link}1", (0.054, 0, 0), ORIGIN, _FLEXION),
             0.131691, (0.039, 0, 0), (7.04217e-5, 3.95744e-5, 6.61125e-5), shapes=_phalanx(0.0384)),
        Link(f"{link}3", Joint(f"{joint}3", f"{link}2", (0.0384, 0, 0), ORIGIN, _FLEXION),
             0.0211922, (0.029, 0, 0), (2.93743e-5, 7.21391e-5, 7.59731e-5), shapes=_pad(0.037)),
    )  # fmt: skip


def _thumb() -> tuple[Link, ...]:
    base = Box((-0.008, -0.0375, -0.0325), (0.026, 0.008, 0.0108), _DARK, collides=False)
    shaft = Capsule((0, 0, 0.025), (0, 0, 0.05), 0.012, _DARK)
    mount = ((-0.0367482, -0.0081281, -0.0295), (-pi / 2, -pi / 2, radians(85)))
    return (
        Link("thumb_link_0", Joint("thumb_joint_0", "palm_link", *mount, (0.2792, 1.5708)),
             0.1, ORIGIN, _SERVO, shapes=(base,)),
        Link("thumb_link_1", Joint("thumb_joint_1", "thumb_link_0", (0.005, 0, 0), (pi / 2, 0, 0), (-0.3316, 1.1519)),
             0.1, ORIGIN, _SERVO, shapes=(shaft,)),
        Link("thumb_link_2", Joint("thumb_joint_2", "thumb_link_1", (0, 0, 0.0554), (pi, -pi / 2, 0), _FLEXION),
             0.1, ORIGIN, _SERVO, shapes=_phalanx(0.0514)),
        Link("thumb_link_3", Joint("thumb_joint_3", "thumb_link_2", (0.0514, 0, 0), ORIGIN, (-0.2792, 1.7627)),
             0.1, ORIGIN, _SERVO, shapes=_pad(0.052)),
    )  # fmt: skip


def allegro_links(parent: str) -> tuple[Link, ...]:
    """Return the hand's links, with its mounting flange welded to the origin of the link ``parent``."""
    flange = Sphere((0, 0, 0.004), 0.038, _METAL, collides=False)
    palm = Box((-0.0579, -0.0499, -0.041), (0.0423, 0.0674, 0), _DARK)
    palm_joint = Joint("allegro_mount_joint", "allegro_mount", (0.008219, -0.02063, 0.08086), (0, -pi / 2, pi / 4))
    return (
        Link("allegro_mount", Joint("iiwa7_allegro", parent), 0.05, ORIGIN, (1e-4, 1e-4, 1e-4), shapes=(flange,)),
        Link("palm_link", palm_joint, 0.4154, ORIGIN, (1e-4, 1e-4, 1e-4), shapes=(palm,)),
        *_finger("index", (0.0514302, -0.03632, -0.0113), radians(-5)),
        *_finger("middle", (0.0537375, 0.0087771, -0.0113), 0.0),
        *_finger("ring", (0.0514302, 0.0538749, -0.0113), radians(5)),
        *_thumb(),
    )
