"""Unitree's A1, with the figures of the description that Extreme Parkour trains."""

from __future__ import annotations

from math import radians

from .description import ORIGIN, Box, Capsule, Joint, Link, Robot, Shape, Sphere, X, Y

_DARK = (0.16, 0.17, 0.2)
_SILVER = (0.75, 0.77, 0.8)
_BLUE = (0.1, 0.4, 0.9)
_DOWN = (0.0, 0.0, -0.2)
_ABDUCTION, _SWING, _KNEE = ((radians(a), radians(b)) for a, b in ((-46, 46), (-60, 240), (-154.5, -52.5)))

_TRUNK: tuple[Shape, ...] = (
    # One box in eight parts, because MuJoCo finds at most 50 contacts between a shape and a height field. It reaches
    # forward over the camera, and leaves the hindquarters out.
    *(
        Box((x, y, -0.057), (x + 0.095, y + 0.097, 0.057), _SILVER)
        for x in (-0.09, 0.005, 0.1, 0.195)
        for y in (-0.097, 0)
    ),
    Box((-0.22, -0.04, -0.04), (-0.09, 0.04, 0.05), _SILVER, collides=False),
    Capsule((0.275, -0.03, 0.01), (0.275, 0.03, 0.01), 0.025, _BLUE, collides=False),
)
_THIGH = Box((-0.017, -0.01225, -0.2), (0.017, 0.01225, 0), _SILVER)
_CALF = Box((-0.008, -0.008, -0.2), (0.008, 0.008, 0), _DARK)


def _leg(name: str, x: int, y: int) -> list[Link]:
    """``x`` is 1 at the front and ``y`` is 1 on the left. The masses are those of the left front leg."""
    motors = Capsule(ORIGIN, (0, 0.06 * y, 0), 0.042, _DARK, collides=False)
    hip = Link(f"{name}_hip", Joint(f"{name}_hip_joint", "trunk", (0.183 * x, 0.047 * y, 0), ORIGIN, _ABDUCTION, X),
               0.696, (-0.003311, 0.000635, 3.1e-5), (4.6925e-4, 8.0749e-4, 5.5293e-4), (-9.409e-6, -3.42e-7, -4.66e-7),
               (motors,))  # fmt: skip
    thigh = Link(f"{name}_thigh", Joint(f"{name}_thigh_joint", hip.name, (0, 0.08505 * y, 0), ORIGIN, _SWING, Y),
                 1.013, (-0.003237, -0.022327, -0.027326), (0.0055291, 0.0051393, 0.0013678),
                 (4.825e-6, 3.4387e-4, 2.2448e-5), (_THIGH,))  # fmt: skip
    calf = Link(f"{name}_calf", Joint(f"{name}_calf_joint", thigh.name, _DOWN, ORIGIN, _KNEE, Y),
                0.166, (0.006435, 0, -0.107388), (0.002998, 0.003014, 3.2426e-5), (0, -1.4116e-4, 0),
                (_CALF,))  # fmt: skip
    foot = Link(f"{name}_foot", Joint(f"{name}_foot_fixed", calf.name, _DOWN), 0.06, ORIGIN, (9.6e-6, 9.6e-6, 9.6e-6),
                shapes=(Sphere(ORIGIN, 0.02, _DARK),))  # fmt: skip
    return [hip.with_mirrored_mass(x, y), thigh.with_mirrored_mass(1, y), calf, foot]


# The trunk includes the 1 g inertial sensor.
_BODY = Link("trunk", None, 4.714, (0.012728, 0.002186, 0.000515), (0.01694, 0.056679, 0.064814),
             (8.3902e-5, 5.9768e-4, 2.5134e-5), _TRUNK)  # fmt: skip

A1 = Robot(
    "a1", (_BODY, *_leg("FR", 1, -1), *_leg("FL", 1, 1), *_leg("RR", -1, -1), *_leg("RL", -1, 1)), fixed_base=False
)
