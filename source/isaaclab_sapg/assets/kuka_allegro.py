"""A KUKA LBR iiwa 7 that carries an Allegro hand, with the figures of the IsaacGymEnvs description."""

from __future__ import annotations

from math import pi, radians

from .allegro import allegro_links
from .description import ORIGIN, Box, Capsule, Joint, Link, Robot, Shape, Sphere, Vec3

_SILVER = (0.8, 0.81, 0.83)
_ORANGE = (1.0, 0.42, 0.04)
_RADIUS = 0.068


def _hinge(number: int, xyz: Vec3, rpy: Vec3, degrees: float) -> Joint:
    return Joint(f"iiwa7_joint_{number}", f"iiwa7_link_{number - 1}", xyz, rpy, (-radians(degrees), radians(degrees)))


def _tube(start: Vec3, end: Vec3) -> Capsule:
    return Capsule(start, end, _RADIUS, _SILVER)


def _elbow() -> tuple[Shape, ...]:
    housing = Capsule((0, 0, -0.02), (0, 0, 0.04), _RADIUS + 0.002, _ORANGE, collides=False)
    return _tube(ORIGIN, (0, 0.15, 0)), housing


_PEDESTAL = (
    Box((-0.113, -0.104, 0), (0.104, 0.104, 0.05), (0.25, 0.25, 0.27), collides=False),
    Sphere((0, 0, 0.075), 0.1, _SILVER, collides=False),
)

# It holds the wrist from one side, so that the wrist can fold past it.
_FOREARM = Capsule(ORIGIN, (0, 0, 0.07), 0.06, _SILVER), Capsule((0, 0.035, 0.07), (0, 0.063, 0.19), 0.036, _SILVER)

_ARM = (
    Link("iiwa7_link_0", None, 5.0, (-0.1, 0, 0.07), (0.05, 0.06, 0.03), shapes=_PEDESTAL),
    Link("iiwa7_link_1", _hinge(1, (0, 0, 0.15), ORIGIN, 170),
         3.4525, (0, -0.03, 0.12), (0.02183, 0.007703, 0.02083), (0, 0, -0.003887), (_tube(ORIGIN, (0, 0, 0.19)),)),
    Link("iiwa7_link_2", _hinge(2, (0, 0, 0.19), (pi / 2, 0, pi), 120),
         3.4821, (0.0003, 0.059, 0.042), (0.02076, 0.02179, 0.00779), (0, -0.003626, 0), _elbow()),
    Link("iiwa7_link_3", _hinge(3, (0, 0.21, 0), (pi / 2, 0, pi), 170),
         4.05623, (0, 0.03, 0.13), (0.03204, 0.00972, 0.03042), (0, 0, 0.006227), (_tube(ORIGIN, (0, 0, 0.19)),)),
    Link("iiwa7_link_4", _hinge(4, (0, 0, 0.19), (pi / 2, 0, 0), 120),
         3.4822, (0, 0.067, 0.034), (0.02178, 0.02075, 0.007785), (0, 0, -0.003625), _elbow()),
    Link("iiwa7_link_5", _hinge(5, (0, 0.21, 0), (-pi / 2, pi, 0), 170),
         2.1633, (0.0001, 0.021, 0.076), (0.01287, 0.005708, 0.01112), (0, 0, -0.003946), _FOREARM),
    Link("iiwa7_link_6", _hinge(6, (0, 0.0607, 0.19), (pi / 2, 0, 0), 120),
         2.3466, (0, 0.0006, 0.0004), (0.006509, 0.006259, 0.004527), (0, 0, 0.00031891),
         (Capsule((0, -0.02, 0.0607), (0, 0.025, 0.0607), 0.066, _ORANGE),)),
    Link("iiwa7_link_7", _hinge(7, (0, 0.081, 0.0607), (-pi / 2, pi, 0), 175),
         3.129, (0, 0, 0.02), (0.01464, 0.01465, 0.002872), (0.0005912, 0, 0), (Sphere((0, 0, 0.03), 0.054, _SILVER),)),
    Link("iiwa7_link_ee", Joint("iiwa7_joint_ee", "iiwa7_link_7", (0, 0, 0.071)), 0.1, ORIGIN, (1e-3, 1e-3, 1e-3)),
)  # fmt: skip

_SERVO = (5.1458e-5, 5.1458e-5, 6.125e-5)
_FINGER = (
    (0.005, ORIGIN, _SERVO),
    (0.125164, (0.027, 0, 0), (6.39979e-6, 8.88687e-5, 9.13751e-5)),
    (0.131691, (0.039, 0, 0), (7.04217e-5, 3.95744e-5, 6.61125e-5)),
    (0.0211922, (0.029, 0, 0), (2.93743e-5, 7.21391e-5, 7.59731e-5)),
)
_THUMB = [(0.1, ORIGIN, _SERVO)] * 4
_HAND = allegro_links(Joint("iiwa7_allegro", "iiwa7_link_ee"), 0.008219, _FINGER, _THUMB, tip=0.0)

KUKA_ALLEGRO = Robot("kuka_allegro", (*_ARM, *_HAND), fixed_base=True)
