"""The final table for a paper."""

from __future__ import annotations

import math

from .comparison import Comparison, Row
from .look import PlotStyle, tolerance_text

_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # After a row's end, they would be its options.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "…": r"\ldots{}",
        "\n": " ",
    }
)


def latex_table(comparisons: list[Comparison], look: PlotStyle) -> str:
    """Return a ``tabular`` with a row for each task and a column for each group."""
    by_task = [{look.name(row.group.label): row for row in comparison.rows} for comparison in comparisons]
    columns = list(dict.fromkeys(label for rows in by_task for label in rows))
    header = [text.translate(_ESCAPES) for text in ("Task", "Steps", *columns)]
    body = [
        [
            f"{look.name(comparison.task)} ({look.name(comparison.metric)})".translate(_ESCAPES),
            _steps(comparison.steps),
            *(_cell(rows.get(label), _decimals(comparison)) for label in columns),
        ]
        for comparison, rows in zip(comparisons, by_task, strict=True)
    ]
    head, *lines = (" & ".join(cells) + r" \\" for cells in (header, *body))
    return "\n".join(
        (
            "% Needs the package booktabs. Mean and standard deviation over the seeds.",
            "% Bold: the best, and those not significantly different from it (Welch's t-test, p > 0.05).",
            rf"\begin{{tabular}}{{l{'r' * (1 + len(columns))}}}",
            *(r"\toprule", head, r"\midrule", *lines, r"\bottomrule"),
            "\\end{tabular}\n",
        )
    )


def _steps(count: int) -> str:
    if count < 10**6:
        return f"{count:,}"
    mantissa, exponent = f"{count:.2e}".split("e")
    return rf"${float(mantissa):g} \times 10^{{{int(exponent)}}}$"


def _decimals(comparison: Comparison) -> int:
    """Three digits of the task's largest mean."""
    largest = max((abs(row.mean) for row in comparison.rows if row.scores), default=0) or 1
    return max(2 - math.floor(math.log10(largest)), 0)


def _cell(row: Row | None, decimals: int) -> str:
    if row is None or not row.scores:
        return "--"
    text = f"{row.mean:z.{decimals}f}" + (rf" \pm {row.deviation:.{decimals}f}" if len(row.scores) > 1 else "")
    cell = rf"$\mathbf{{{text}}}$" if row.is_marked else f"${text}$"
    return f"{cell} at {tolerance_text(row.tolerances).replace('–', '--')}" if row.tolerances else cell
