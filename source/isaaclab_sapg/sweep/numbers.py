"""Refuses what YAML reads as another number than it looks: 1:5 is 65 in base 60, and 010 is 8."""

from __future__ import annotations

import re
from pathlib import Path

import yaml

from isaaclab_sapg.validation import InputError

_MISLEADING = re.compile(r"[-+]?([\d_]+(:[0-5]?\d)+(\.\d*)?|0[0-7_]+)")


def check_numbers(text: str, source: object) -> None:
    for token in yaml.scan(text):
        if isinstance(token, yaml.ScalarToken) and token.plain and _MISLEADING.fullmatch(token.value):
            value = yaml.safe_load(token.value)
            if not isinstance(value, str) and (":" in token.value or value != int(token.value)):
                raise InputError(
                    f"{source}: YAML reads {token.value} as {value}. List numbers one by one, such as [1, 2, 3],"
                    " without leading zeros, or put text in quotes."
                )


def check_numbers_in_file(path: Path) -> None:
    """Check the file, and those that its ``defaults`` list names."""
    text = path.read_text(encoding="utf-8")
    check_numbers(text, path)
    for name in (yaml.safe_load(text) or {}).get("defaults", ()):
        if isinstance(name, str) and (other := path.parent / f"{name.removesuffix('.yaml')}.yaml").is_file():
            check_numbers_in_file(other)
