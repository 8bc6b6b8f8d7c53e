"""How the report's figures look, and what the user can change about that."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Names are text, whatever dollar signs they hold.
    "figure.constrained_layout.use": True,
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # TrueType. Publishers refuse the default, Type 3.
}

_CHARACTERS_PER_INCH = 15


def tolerance_text(tolerances: Sequence[float]) -> str:
    """Return tolerances in metres as text, such as ``1–2.5 cm``."""
    ends = dict.fromkeys(f"{100 * value:.3g}" for value in (min(tolerances), max(tolerances)))
    return f"{'–'.join(ends)} cm"


@dataclass
class PlotStyle:
    size: tuple[float, float] = (3.5, 2.4)
    """Of a figure without its legend [inch]. The default width is that of one column in IEEE's papers."""
    smoothing: float = 0.0
    """The share of a curve that its moving average spans."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What to write in place of a task's, a group's or an axis's name."""

    def name(self, text: str) -> str:
        return self.labels.get(text, text)

    @property
    def characters(self) -> int:
        """About how many fit across a figure."""
        return int(_CHARACTERS_PER_INCH * self.size[0])

    def panel(self, title: str, x: str, y: str) -> tuple[Figure, Axes]:
        figure = Figure(self.size)
        axes = figure.add_subplot(xlabel=self.name(x), ylabel=self.name(y))
        axes.set_title(textwrap.fill(title, self.characters - 10))
        return figure, axes
