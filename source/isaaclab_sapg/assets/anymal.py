"""ANYbotics' ANYmal C. Shells, sensors and motors are lumped into the links that carry them."""

from __future__ import annotations

from math import pi

from .description import ORIGIN, Box, Capsule, Joint, Link, Robot, Sphere, X, Y

_RED = (0.8, 0.1, 0.08)
_DARK = (0.14, 0.14, 0.16)
_GREY = (0.6, 0.61, 0.64)
_ENDLESS = (-3 * pi, 3 * pi)

_BODY = (
    Box((-0.47, -0.14, -0.09), (0.47, 0.14, 0.09), _RED),
    Capsule((0.46, -0.07, 0), (0.46, 0.07, 0), 0.075, _DARK, collides=False),
    Capsule((-0.46, -0.07, 0), (-0.46, 0.07, 0), 0.075, _DARK, collides=False),
    Capsule((-0.364, 0, 0.1), (-0.364, 0, 0.15), 0.05, _DARK, collides=False),
)


def _leg(name: str, x: int, y: int) -> list[Link]:
    """``x`` is 1 at the front and ``y`` is 1 on the left. The masses are those of the left front leg."""
    hip = Capsule((0.0599 * x, 0, 0), (0.0599 * x, 0.06 * y, 0), 0.06, _DARK, collides=False)
    thigh = Capsule((0, 0.04 * y, 0), (0, 0.03 * y, -0.26), 0.04, _GREY)
    knee = Capsule((0, 0, -0.285), (0, 0.06 * y, -0.285), 0.05, _DARK, collides=False)
    bend = Capsule(ORIGIN, (0.08795 * x, 0.01305 * y, -0.03), 0.025, _DARK, collides=False)
    foot = Capsule((0, 0, 0.07), (0, 0, 0.3), 0.0175, _DARK), Sphere((0, 0, 0.0225), 0.03, _GREY)
    abduction = (-0.72, 0.49) if y > 0 else (-0.49, 0.72)
    links = (
        Link(f"{name}_HIP", Joint(f"{name}_HAA", "base", (0.2999 * x, 0.104 * y, 0), ORIGIN, abduction, X),
             2.781, (0.05666, 0.01739, -0.00046), (0.003296, 0.004938, 0.005833), (-4.5e-5, -9.8e-5, 1.36e-4), (hip,)),
        Link(f"{name}_THIGH", Joint(f"{name}_HFE", f"{name}_HIP", (0.0599 * x, 0.08381 * y, 0), ORIGIN, _ENDLESS, Y),
             3.071, (-5e-5, 0.03081, -0.2457), (0.029904, 0.029564, 0.004861), (-4.4e-5, -9.4e-5, 0.004142),
             (thigh, knee)),
        Link(f"{name}_SHANK", Joint(f"{name}_KFE", f"{name}_THIGH", (0, 0.1003 * y, -0.285), ORIGIN, _ENDLESS, Y),
             0.33842, (0.03453, 0.00686, 0.00098), (0.000329, 0.001112, 0.000896), (2.1e-5, 1.3e-5, 0), (bend,)),
        Link(f"{name}_FOOT", Joint(f"{name}_foot_fixed", f"{name}_SHANK", (0.08795 * x, 0.01305 * y, -0.33797)),
             0.25, (0.00948, -0.00948, 0.1468), (0.003172, 0.003172, 8.32e-5), (2.6e-6, 6.8e-5, 6.8e-5), foot),
    )  # fmt: skip
    return [link.with_mirrored_mass(x, y) for link in links]


_BASE = Link("base", None, 26.37317, (-0.01779, -0.00018, 0.0085), (0.216712, 1.785162, 1.833699),
             (0.009224, 0.058933, -0.000164), _BODY)  # fmt: skip

ANYMAL_C = Robot(
    "anymal_c",
    (_BASE, *_leg("LF", 1, 1), *_leg("RF", 1, -1), *_leg("LH", -1, 1), *_leg("RH", -1, -1)),
    fixed_base=False,
)
