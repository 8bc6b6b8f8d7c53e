"""Reads what a run folder says about its run: the manifest, and the stored configs."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from isaaclab_sapg.core.trees import flattened
from isaaclab_sapg.core.validation import InputError

from .credentials import without_credentials
from .migrations import FORMAT_VERSION, check_is_readable, upgraded_agent, upgraded_env, upgraded_manifest

MANIFEST = "run.json"
"""Isaac Lab's description of a run. This package's entries go in its ``metadata``."""


class Manifest(NamedTuple):
    """The command that made a run. Isaac Lab's own ``train`` records only the first two."""

    task: str
    agent: str | None = None
    algo: str | None = None
    overrides: Sequence[str] = ()
    """Those of all starts."""
    external_callback: str | None = None
    checkpoint: str | None = None
    """What ``--checkpoint`` was."""
    start: str | None = None
    """The file that ``--checkpoint`` led to."""
    request: dict[str, Any] | None = None
    """The flags and overrides of the last start, without those that say where it ran."""


class _PlainLoader(yaml.SafeLoader):
    """Reads the Python objects in Isaac Lab's dumps as plain lists, dicts and text, and runs no code."""

    def construct_plain(self, tag: str, node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node, deep=True)
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        return node.value or tag


_PlainLoader.add_multi_constructor("tag:yaml.org,2002:python/", _PlainLoader.construct_plain)


def read_manifest(run: Path) -> Manifest | None:
    """Return how the run was made, or None if it does not say."""
    if not (path := run / MANIFEST).is_file():
        return None
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        metadata, task = upgraded_manifest(content["metadata"]), str(content["task"])
        is_newer = metadata.get("format_version", 0) > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Move it away, and pass --task.") from error
    if is_newer:
        check_is_readable(metadata["format_version"], str(path))
    return Manifest(task, **{key: metadata[key] for key in Manifest._fields[1:] if key in metadata})


def read_configs(run: Path) -> dict[str, Any]:
    """Return the run's ``agent`` and ``env`` configs as plain values, as far as it has them."""
    configs = {}
    for name in ("agent", "env"):
        if (path := run / "params" / f"{name}.yaml").is_file():
            try:
                config = dict(yaml.load(path.read_bytes(), _PlainLoader))
                configs[name] = upgraded_env(config) if name == "env" else upgraded_agent(config, _metadata(run))
            except (yaml.YAMLError, TypeError, ValueError, KeyError, AttributeError, RecursionError) as error:
                raise InputError(f"{path} is damaged ({type(error).__name__}). Restore it, or move it away.") from error
    return without_credentials(configs)


def read_settings(run: Path) -> dict[str, Any]:
    """Return the run's configs by the keys that overrides use, such as ``agent.seed``."""
    return flattened(read_configs(run))


def as_stored(configs: dict[str, Any]) -> dict[str, Any]:
    """Return configs as :func:`read_configs` would give them after saving, so that the two can be compared."""
    return without_credentials(yaml.load(yaml.dump(configs, sort_keys=False), _PlainLoader))


def _metadata(run: Path) -> dict[str, Any] | None:
    with suppress(InputError):
        return manifest._asdict() if (manifest := read_manifest(run)) else None
    return None
