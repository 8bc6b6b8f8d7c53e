"""Unitree's A1."""

from __future__ import annotations

from math import radians

from .description import ORIGIN, Box, Capsule, Joint, Link, Robot, Shape, Sphere, X, Y

_DARK = (0.16, 0.17, 0.2)
_SILVER = (0.75, 0.77, 0.8)
_BLUE = (0.1, 0.4, 0.9)
_DOWN = (0.0, 0.0, -0.2)
_ABDUCTION, _SWING, _KNEE = ((radians(a), radians(b)) for a, b in ((-46, 46), (-60, 240), (-154.5, -52.5)))

_TRUNK: tuple[Shape, ...] = (
    # One box in six parts, because MuJoCo Warp tests a shape against at most 50 triangles of a height field.
    *(
        Box((x, y, -0.057), (x + 0.089, y + 0.097, 0.057), _SILVER)
        for x in (-0.1335, -0.0445, 0.0445)
        for y in (-0.097, 0)
    ),
    Box((-0.22, -0.04, -0.04), (0.24, 0.04, 0.05), _SILVER, collides=False),
    Capsule((0.235, -0.02, 0.005), (0.235, 0.02, 0.005), 0.03, _BLUE, collides=False),
)


def _leg(name: str, x: int, y: int) -> list[Link]:
    """``x`` is 1 at the front and ``y`` is 1 on the left. The masses are those of the left front leg."""
    motors = Capsule(ORIGIN, (0, 0.06 * y, 0), 0.042, _DARK, collides=False)
    hip = Link(f"{name}_hip", Joint(f"{name}_hip_joint", "trunk", (0.1805 * x, 0.047 * y, 0), ORIGIN, _ABDUCTION, X),
               0.696, (-0.003311, 0.000635, 3.1e-5), (4.6925e-4, 8.0749e-4, 5.5293e-4), (-9.409e-6, -3.42e-7, -4.66e-7),
               (motors,))  # fmt: skip
    thigh = Link(f"{name}_thigh", Joint(f"{name}_thigh_joint", hip.name, (0, 0.0838 * y, 0), ORIGIN, _SWING, Y),
                 1.013, (-0.003237, -0.022327, -0.027326), (0.0055291, 0.0051393, 0.0013678),
                 (4.825e-6, 3.4387e-4, 2.2448e-5), (Capsule(ORIGIN, (0, 0, -0.19), 0.015, _SILVER),))  # fmt: skip
    calf = Link(f"{name}_calf", Joint(f"{name}_calf_joint", thigh.name, _DOWN, ORIGIN, _KNEE, Y),
                0.166, (0.006435, 0, -0.107388), (0.002998, 0.003014, 3.2426e-5), (0, -1.4116e-4, 0),
                (Capsule((0, 0, -0.01), (0, 0, -0.17), 0.008, _DARK),))  # fmt: skip
    foot = Link(f"{name}_foot", Joint(f"{name}_foot_fixed", calf.name, _DOWN), 0.06, ORIGIN, (9.6e-6, 9.6e-6, 9.6e-6),
                shapes=(Sphere(ORIGIN, 0.02, _DARK),))  # fmt: skip
    return [hip.with_mirrored_mass(x, y), thigh.with_mirrored_mass(1, y), calf, foot]


# The trunk includes the 1 g inertial sensor.
_BODY = Link("trunk", None, 6.001, (0, 0.0041, -0.0005), (0.015953, 0.0379, 0.045754), (-3.66e-5, -6.11e-5, -2.75e-5),
             _TRUNK)  # fmt: skip

A1 = Robot(
    "a1", (_BODY, *_leg("FR", 1, -1), *_leg("FL", 1, 1), *_leg("RR", -1, -1), *_leg("RL", -1, 1)), fixed_base=False
)
