"""DeepMind Control's 21-joint humanoid, with the figures of NVIDIA's adaptation.

Where that model has several hinges in one body, light gimbal links carry all but the last.
"""

from __future__ import annotations

from dataclasses import replace
from math import radians

from .description import ORIGIN, Capsule, Joint, Link, Robot, Sphere, Vec3, X, Y, Z
from .solids import solid_link

_SKIN = (0.85, 0.6, 0.35)
_SUIT = (0.15, 0.4, 0.75)
_DENSITY = 1000.0
_GIMBAL_MASS = 0.01
_LEAN = (0.0, -0.004, 0.0)

Hinge = tuple[str, Vec3, float, float]
"""Name, axis, and limits in degrees."""


def _body(
    name: str, parent: str, xyz: Vec3, hinges: list[Hinge], *shapes: Capsule | Sphere, rpy: Vec3 = ORIGIN
) -> list[Link]:
    """Return a body and its gimbals, whose mass is taken from its own. With no hinges it is welded."""
    links = []
    joint = Joint(f"{name}_fixed", parent, xyz, rpy)
    for index, (hinge, axis, lower, upper) in enumerate(hinges):
        if index:
            links.append(Link(f"{joint.name}_gimbal", joint, _GIMBAL_MASS, ORIGIN, (1e-5, 1e-5, 1e-5)))
            joint = Joint(hinge, links[-1].name)
        joint = replace(joint, name=hinge, axis=axis, limits=(radians(lower), radians(upper)))
    body = solid_link(name, joint, shapes, _DENSITY)
    return [*links, replace(body, mass=body.mass - _GIMBAL_MASS * len(links))]


def _leg(side: str, y: int) -> list[Link]:
    hip: list[Hinge] = [
        (f"{side}_hip_x", (-y, 0, 0), -45, 15),
        (f"{side}_hip_z", (0, 0, -y), -60, 35),
        (f"{side}_hip_y", Y, -120, 45),
    ]
    ankle: list[Hinge] = [(f"{side}_ankle_y", Y, -50, 50), (f"{side}_ankle_x", (1, 0, 0.5), -50, 50)]
    return [
        *_body(f"{side}_thigh", "pelvis", (0, 0.1 * y, -0.14), hip,
               Capsule(ORIGIN, (0, -0.01 * y, -0.34), 0.06, _SUIT)),
        *_body(f"{side}_shin", f"{side}_thigh", (0, -0.01 * y, -0.383), [(f"{side}_knee", (0, -1, 0), -160, 2)],
               Capsule((0, 0, -0.02), (0, 0, -0.32), 0.049, _SKIN)),
        *_body(f"{side}_foot", f"{side}_shin", (0, 0, -0.33), ankle,
               Capsule((-0.07, 0.02 * y, -0.08), (0.14, 0.04 * y, -0.08), 0.027, _SUIT),
               Capsule((-0.07, 0, -0.08), (0.14, -0.02 * y, -0.08), 0.027, _SUIT)),
    ]  # fmt: skip


def _arm(side: str, y: int) -> list[Link]:
    bend = (0, -1, -y)
    shoulder: list[Hinge] = [(f"{side}_shoulder1", (-2 * y, 1, -y), -90, 70), (f"{side}_shoulder2", bend, -90, 70)]
    return [
        *_body(f"{side}_upper_arm", "torso", (0, 0.17 * y, 0.06), shoulder,
               Capsule(ORIGIN, (0.16, 0.16 * y, -0.16), 0.04, _SKIN)),
        *_body(f"{side}_lower_arm", f"{side}_upper_arm", (0.18, 0.18 * y, -0.18), [(f"{side}_elbow", bend, -90, 50)],
               Capsule((0.01, -0.01 * y, 0.01), (0.17, -0.17 * y, 0.17), 0.031, _SKIN)),
        *_body(f"{side}_hand", f"{side}_lower_arm", (0.18, -0.18 * y, 0.18), [], Sphere(ORIGIN, 0.04, _SKIN)),
    ]  # fmt: skip


def _bar(x: float, z: float, half_width: float, radius: float) -> Capsule:
    return Capsule((x, -half_width, z), (x, half_width, z), radius, _SUIT)


_LINKS = (
    solid_link("torso", None, (_bar(0, 0, 0.07, 0.07), _bar(-0.01, -0.12, 0.06, 0.06)), _DENSITY),
    *_body("head", "torso", (0, 0, 0.19), [], Sphere(ORIGIN, 0.09, _SKIN)),
    *_body("lower_waist", "torso", (-0.01026, 0, -0.195), [("abdomen_z", Z, -45, 45), ("abdomen_y", Y, -75, 30)],
           _bar(0, -0.065, 0.06, 0.06), rpy=_LEAN),
    *_body("pelvis", "lower_waist", (-0.0004, 0, -0.13), [("abdomen_x", X, -35, 35)], _bar(-0.02, -0.1, 0.07, 0.09),
           rpy=_LEAN),
    *_leg("right", -1),
    *_leg("left", 1),
    *_arm("right", -1),
    *_arm("left", 1),
)  # fmt: skip

HUMANOID = Robot("humanoid", _LINKS, fixed_base=False)
