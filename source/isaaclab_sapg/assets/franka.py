"""Franka Emika's Panda with its two-finger hand."""

from __future__ import annotations

from math import pi

from .description import ORIGIN, Box, Capsule, Joint, Link, Robot, Sphere, Vec3

_WHITE = (0.93, 0.93, 0.94)
_DARK = (0.15, 0.15, 0.17)
_WIDE = (-2.8973, 2.8973)


def _hinge(number: int, xyz: Vec3, roll: float, limits: tuple[float, float] = _WIDE) -> Joint:
    return Joint(f"panda_joint{number}", f"panda_link{number - 1}", xyz, (roll, 0, 0), limits)


def _tube(start: Vec3, end: Vec3, radius: float = 0.06) -> Capsule:
    return Capsule(start, end, radius, _WHITE)


def _band(radius: float) -> Capsule:
    return Capsule((0, 0, -0.004), (0, 0, 0.004), radius + 0.002, _DARK, collides=False)


def _finger(name: str, number: int, side: int) -> Link:
    joint = Joint(f"panda_finger_joint{number}", "panda_hand", (0, 0, 0.0584), ORIGIN, (0, 0.04), (0, side, 0), True)
    pad = Box((-0.01, min(0, 0.015 * side), 0), (0.01, max(0, 0.015 * side), 0.054), _DARK)
    return Link(name, joint, 0.015, ORIGIN, (2.375e-6, 2.375e-6, 7.5e-7), shapes=(pad,))


_FOOT = Box((-0.14, -0.085, 0), (0.07, 0.085, 0.1), _WHITE, collides=False)
_HAND = Box((-0.03, -0.1, 0), (0.03, 0.1, 0.062), _WHITE)

_LINKS = (
    Link("panda_link0", None, 0.629769, (-0.041018, -0.00014, 0.049974), (0.00315, 0.00388, 0.004285),
         (8.2904e-7, 0.00015, 8.2299e-6), (_FOOT,)),
    Link("panda_link1", _hinge(1, (0, 0, 0.333), 0), 4.970684, (0.003875, 0.002081, -0.04762),
         (0.70337, 0.70661, 0.009117), (-0.000139, 0.006772, 0.019169), (_tube((0, 0, -0.22), (0, 0, -0.05)),)),
    Link("panda_link2", _hinge(2, ORIGIN, -pi / 2, (-1.7628, 1.7628)), 0.646926, (-0.003141, -0.02872, 0.003495),
         (0.007962, 0.02811, 0.025995), (-0.003925, 0.010254, 0.000704),
         (_tube((0, 0, -0.06), (0, 0, 0.06)), _band(0.06))),
    Link("panda_link3", _hinge(3, (0, -0.316, 0), pi / 2), 3.228604, (0.027518, 0.039252, -0.066502),
         (0.037242, 0.036155, 0.01083), (-0.004761, -0.011396, -0.012805),
         (_tube((0, 0, -0.26), (0, 0, -0.08)), _tube((0, 0, -0.08), (0.0825, 0.03, 0), 0.055))),
    Link("panda_link4", _hinge(4, (0.0825, 0, 0), pi / 2, (-3.0718, -0.0698)), 3.587895, (-0.05317, 0.104419, 0.027454),
         (0.025853, 0.019552, 0.028323), (0.007796, -0.001332, 0.008641),
         (_tube((0, 0, -0.05), (0, 0, 0.05)), _tube((0, 0, 0.03), (-0.0825, 0.09, 0), 0.055), _band(0.06))),
    Link("panda_link5", _hinge(5, (-0.0825, 0.384, 0), -pi / 2), 1.225946, (-0.011953, 0.041065, -0.038437),
         (0.035549, 0.029474, 0.008627), (-0.002117, -0.004037, 0.000229),
         (_tube((0, 0, -0.28), (0, 0, -0.2), 0.055), _tube((0, 0.03, -0.19), (0, 0.07, 0), 0.04))),
    Link("panda_link6", _hinge(6, ORIGIN, pi / 2, (-0.0175, 3.7525)), 1.666555, (0.060149, -0.014117, -0.010517),
         (0.001964, 0.004354, 0.005433), (0.000109, -0.001158, 0.000341),
         (_tube((0, 0, -0.01), (0.088, 0.01, 0), 0.05),)),
    Link("panda_link7", _hinge(7, (0.088, 0, 0), pi / 2), 0.735522, (0.010517, -0.004252, 0.061597),
         (0.012516, 0.010027, 0.004815), (-0.000428, -0.001196, -0.000741),
         (_tube((0, 0, -0.03), (0, 0, 0.07), 0.044), Sphere((0, 0, 0.08), 0.046, _DARK, collides=False))),
    Link("panda_hand", Joint("panda_hand_joint", "panda_link7", (0, 0, 0.107), (0, 0, -pi / 4)), 0.73,
         (-0.01, 0, 0.03), (0.001, 0.0025, 0.0017), shapes=(_HAND,)),
    _finger("panda_leftfinger", 1, 1),
    _finger("panda_rightfinger", 2, -1),
)  # fmt: skip

FRANKA = Robot("franka", _LINKS, fixed_base=True)
