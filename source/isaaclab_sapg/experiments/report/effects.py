"""Says which setting mattered, where runs differ in the values of some."""

from __future__ import annotations

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from .comparison import Comparison


class Effect(NamedTuple):
    algo: str
    key: str
    means: dict[str, float]
    """The mean score with each value, best first."""

    @property
    def size(self) -> float:
        return max(self.means.values()) - min(self.means.values())

    def __str__(self) -> str:
        scores = ", ".join(f"{mean:.4g} with {value}" for value, mean in self.means.items())
        return f"{self.key} moves the score of {self.algo} by {self.size:.3g}: {scores}."


def effects(comparison: Comparison) -> list[Effect]:
    """Return them by size. A key's means are over those combinations of the other settings that have all its values."""
    rows = [row for row in comparison.rows if row.scores] if comparison.is_ranked else []
    if len({tolerance for row in rows for tolerance in row.tolerances}) > 1:
        return []
    tables: dict[tuple[str, str], dict[frozenset[tuple[str, str]], dict[str, float]]] = defaultdict(dict)
    for row in rows:
        for key, value in row.group.settings.items():
            others = frozenset(row.group.settings.items()) - {(key, value)}
            tables[row.group.runs[0].algo, key].setdefault(others, {})[value] = row.mean
    found = []
    for (algo, key), table in tables.items():
        values = {value for scores in table.values() for value in scores}
        if len(values) > 1 and (complete := [scores for scores in table.values() if scores.keys() == values]):
            means = {value: fmean(scores[value] for scores in complete) for value in sorted(values)}
            found.append(Effect(algo, key, dict(sorted(means.items(), key=lambda item: -item[1]))))
    return sorted(found, key=lambda effect: -effect.size)
