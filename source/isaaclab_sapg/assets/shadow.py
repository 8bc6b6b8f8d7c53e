"""The Shadow Dexterous Hand, with the figures of OpenAI's model. A ``:`` in its names is ``_`` here, as USD needs."""

from __future__ import annotations

from .description import ORIGIN, Box, Capsule, Joint, Link, Robot, Shape, Sphere, Vec3, X, Y

_PREFIX = "robot0_"
_DARK = (0.16, 0.16, 0.18)
_PAD = (0.9, 0.9, 0.88)
_METAL = (0.6, 0.62, 0.66)
_FLEXION = (0.0, 1.571)
_TENDON_RATIO = 0.00805 / 0.00705
"""A finger's last joint follows the one before it through a tendon on pulleys of these radii."""


def _link(name: str, joint: Joint, mass: float, com: Vec3, *shapes: Shape, moment: float = 1e-5) -> Link:
    return Link(_PREFIX + name, joint, mass, com, (moment, moment, moment), shapes=shapes)


def _joint(name: str, parent: str, xyz: Vec3, limits: tuple[float, float], axis: Vec3, rpy: Vec3 = ORIGIN) -> Joint:
    follows = (f"{_PREFIX}{name[:-1]}1", _TENDON_RATIO) if name.endswith("FJ0") else None
    return Joint(_PREFIX + name, _PREFIX + parent, xyz, rpy, limits, axis, follows=follows)


def _bone(length: float, radius: float, color: Vec3 = _DARK) -> tuple[Shape, ...]:
    return Capsule(ORIGIN, (0, 0, length), radius, color), Sphere(ORIGIN, radius + 0.0012, _METAL, collides=False)


def _finger(name: str, parent: str, base: Vec3) -> tuple[Link, ...]:
    j, middle_com = f"{name.upper()}J", 0.011 if name == "ff" else 0.012
    return (
        _link(f"{name}knuckle", _joint(f"{j}3", parent, base, (-0.349, 0.349), Y), 0.008, ORIGIN),
        _link(f"{name}proximal", _joint(f"{j}2", f"{name}knuckle", ORIGIN, _FLEXION, X),
              0.014, (0, 0, 0.023), *_bone(0.045, 0.01)),
        _link(f"{name}middle", _joint(f"{j}1", f"{name}proximal", (0, 0, 0.045), _FLEXION, X),
              0.012, (0, 0, middle_com), *_bone(0.025, 0.00805)),
        _link(f"{name}distal", _joint(f"{j}0", f"{name}middle", (0, 0, 0.025), _FLEXION, X),
              0.01, (0, 0, 0.015), *_bone(0.024, 0.00705, _PAD)),
    )  # fmt: skip


_FOREARM = Capsule((0, 0, 0.06), (0, 0, 0.15), 0.06, _DARK), Capsule((0, 0, 0.17), (0, 0, 0.22), 0.028, _METAL)
_PALM = (
    Box((-0.021, -0.0111, -0.011), (0.043, 0.0111, 0.087), _DARK),
    Box((-0.043, -0.0111, -0.011), (-0.021, 0.0111, 0.039), _DARK),
)

_LINKS = (
    Link(f"{_PREFIX}hand_mount", None, 0.1, ORIGIN, (1e-3, 1e-3, 1e-3)),
    Link(f"{_PREFIX}forearm", Joint(f"{_PREFIX}forearm_fixed", f"{_PREFIX}hand_mount", (0, 0.01, 0)),
         4.0, (0.001, -0.002, 0.29), (0.01, 0.01, 0.0075), shapes=_FOREARM),
    _link("wrist", _joint("WRJ1", "forearm", (0, 0, 0.256), (-0.489, 0.14), Y),
          0.3, (0.003, 0, 0.016), Capsule((0, -0.01, 0), (0, 0.01, 0), 0.015, _METAL), moment=1e-3),
    _link("palm", _joint("WRJ0", "wrist", (0, 0, 0.034), (-0.698, 0.489), X), 0.3, (0.006, 0, 0.036), *_PALM,
          moment=1e-3),
    *_finger("ff", "palm", (0.033, 0, 0.095)),
    *_finger("mf", "palm", (0.011, 0, 0.099)),
    *_finger("rf", "palm", (-0.011, 0, 0.095)),
    _link("lfmetacarpal", _joint("LFJ4", "palm", (-0.017, 0, 0.044), (0, 0.785), (0.571, 0, 0.821)),
          0.075, (-0.014, 0.001, 0.014), Box((-0.026, -0.0111, -0.015), (-0.007, 0.0111, 0.035), _DARK)),
    *_finger("lf", "lfmetacarpal", (-0.017, 0, 0.044)),
    _link("thbase", _joint("THJ4", "palm", (0.034, -0.009, 0.029), (-1.047, 1.047), (0, 0, -1), (0, 0.785, 0)),
          0.01, ORIGIN),
    _link("thproximal", _joint("THJ3", "thbase", ORIGIN, (0, 1.222), X), 0.016, (0, 0, 0.017), *_bone(0.038, 0.013)),
    _link("thhub", _joint("THJ2", "thproximal", (0, 0, 0.038), (-0.209, 0.209), X), 0.002, ORIGIN),
    _link("thmiddle", _joint("THJ1", "thhub", ORIGIN, (-0.524, 0.524), Y), 0.016, (0, 0, 0.016), *_bone(0.032, 0.011)),
    _link("thdistal", _joint("THJ0", "thmiddle", (0, 0, 0.032), (-1.571, 0), Y),
          0.016, (0, 0, 0.016), *_bone(0.026, 0.00918, _PAD)),
)  # fmt: skip

SHADOW_HAND = Robot("shadow_hand", _LINKS, fixed_base=True)
