"""The pool of boxes that the hand has to handle."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator
from itertools import product

Scale = tuple[float, float, float]


def _triples(percents: Iterable[int], least: float, most: float) -> Iterator[tuple[int, int, int]]:
    """Yield the ordered triples whose volume, in unit cubes, is in range. Whole percents keep the bounds exact."""
    for x, y, z in product(percents, repeat=3):
        if least * 100**3 <= x * y * z <= most * 100**3:
            yield x, y, z


def _is_plate(triple: tuple[int, int, int]) -> bool:
    shortest, middle, _ = sorted(triple)
    return middle >= 3 * shortest


def _is_long(triple: tuple[int, int, int]) -> bool:
    _, middle, longest = sorted(triple)
    return longest > 3 * middle


FAMILIES = {
    "cube": [(100, 100, 100)],
    "small": list(_triples((50, 66, 75, 90, 100, 110, 125, 150, 175, 200, 250, 300), 1, 2.5)),
    "big": [t for t in _triples((100, 125, 150, 200, 250, 300, 350), 2.5, 15) if not _is_plate(t)],
    "sticks": [t for t in _triples((50, 75, 100, 200, 300, 400, 500, 600), 2.5, 6) if _is_long(t) and not _is_plate(t)],
}
"""The shapes of each family, as percentages of the unit cube's side."""


def object_pool(families: Iterable[str]) -> list[Scale]:
    """Return the scales of these families' shapes, in one fixed shuffled order."""
    pool = [(x / 100, y / 100, z / 100) for family in families for x, y, z in FAMILIES[family]]
    random.Random(0).shuffle(pool)
    return pool
