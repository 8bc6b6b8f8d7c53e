"""Writes the report: one self-contained page, with its figures and tables in a folder beside it."""

from __future__ import annotations

import base64
import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from isaaclab_sapg.core.files import written_whole

from .comparison import Comparison
from .effects import effects
from .figures import draw
from .findings import findings
from .latex import latex_table
from .look import STYLE, PlotStyle, tolerance_text
from .runs import Run
from .tables import run_rows, write_tables


def files_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}_files")


def write_report(runs: list[Run], comparisons: list[Comparison], page: Path, look: PlotStyle) -> None:
    """Write the page and its files."""
    folder = files_folder(page)
    folder.mkdir(parents=True, exist_ok=True)
    write_tables(runs, comparisons, folder)
    with written_whole(folder / "summary.tex") as partial:
        partial.write_text(latex_table(comparisons, look), encoding="utf-8")
    taken: set[str] = set()
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The page's own text has such names whole.
        sections = [(comparison, list(_save_figures(comparison, look, folder, taken))) for comparison in comparisons]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {
        "number": _number,
        "findings": findings,
        "effects": effects,
        "named": look.name,
        "tolerance": tolerance_text,
    }
    html = templates.get_template("page.html").render(
        title=page.stem,
        sections=sections,
        runs=list(run_rows(runs, comparisons)),
        folder=folder.name,
        is_evaluated=any(run.evaluations for run in runs),
        has_tolerance=any(run.tolerance() > 0 for run in runs),
    )
    with written_whole(page) as partial:
        partial.write_text(html, encoding="utf-8")


def _save_figures(comparison: Comparison, look: PlotStyle, folder: Path, taken: set[str]) -> Iterator[dict[str, Any]]:
    for plot in draw(comparison, look):
        stem = re.sub(r"[^\w.]+", "_", f"{comparison.task} {plot.name}", flags=re.ASCII).strip("_.")[:150]
        while stem in taken:
            stem += "_"
        taken.add(stem)
        for suffix in ("png", "pdf"):
            with written_whole(folder / f"{stem}.{suffix}") as partial:
                plot.figure.savefig(partial, dpi=200)
        picture = base64.b64encode((folder / f"{stem}.png").read_bytes()).decode()
        yield {"caption": plot.caption, "group": plot.group, "picture": picture}


def _number(value: float) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 1000 or isinstance(value, int) else f"{value:.3g}"
