"""Puts the README, and the files outside docs/ that pages link to, into the manual's site."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]


def on_files(files: Any, config: Any) -> Any:
    pages = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    linked = {"CHANGELOG.md", "CITATION.cff", "LICENSE", *re.findall(r"\]\(\.\./([^)#]+)", pages)}
    for name, source in {"index.md": "README.md", **{name: name for name in linked}}.items():
        files.append(File.generated(config, name, abs_src_path=str(ROOT / source)))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return re.sub(r"\]\((\.\./|docs/)", "](", markdown)
