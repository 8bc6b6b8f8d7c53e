"""What a run folder says about how it was made."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from isaaclab_sapg.baselines.names import ALGO_CHOICES
from isaaclab_sapg.ensemble.config.former_defaults import completed
from isaaclab_sapg.ensemble.config.recipes import DEFAULT_ALGORITHM
from isaaclab_sapg.trees import flattened
from isaaclab_sapg.validation import InputError

from .credentials import without_credentials

MANIFEST = "run.json"
"""Isaac Lab's description of a run. The algorithm and the overrides go in its ``metadata``."""


class Origin(NamedTuple):
    """The command that made a run."""

    task: str
    algo: str
    agent: str | None
    overrides: list[str]
    external_callback: str | None
    checkpoint: str | None = None
    """What ``--checkpoint`` was."""
    request: dict[str, Any] | None = None
    """The flags and overrides of the last start, less those that say where it ran."""
    start: str | None = None
    """The file that ``--checkpoint`` led to. Earlier releases did not record it."""
    has_aids: bool | None = None
    """Whether ``presets=cpu`` applied with its aids, if the manifest says."""


class _PlainLoader(yaml.SafeLoader):
    """Reads the Python objects in Isaac Lab's dumps as plain lists, dicts and text, and runs no code."""

    def construct_plain(self, tag: str, node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node, deep=True)
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        return node.value or tag


_PlainLoader.add_multi_constructor("tag:yaml.org,2002:python/", _PlainLoader.construct_plain)


def read_settings(run: Path) -> dict[str, Any]:
    """Return the run's configs by the keys that overrides use, such as ``agent.seed``. Empty if it has none."""
    settings = {}
    for name in ("agent", "env"):
        if (path := run / "params" / f"{name}.yaml").is_file():
            try:
                settings[name] = dict(yaml.load(path.read_bytes(), _PlainLoader))
            except (yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
                raise InputError(f"{path} is damaged ({type(error).__name__}). Restore it, or move it away.") from error
    # Only our tasks have this key. They had no revision number before the first correction.
    if "fell_back_to_cpu" in settings.get("env", {}):
        settings["env"].setdefault("revision", 1)
    if "num_policies" in settings.get("agent", {}).get("algorithm", {}):
        settings["agent"]["algorithm"] = completed(flattened(settings["agent"]["algorithm"]))
    return without_credentials(flattened(settings))


def read_origin(run: Path) -> Origin | None:
    """Return how the run was made, by this package's commands or Isaac Lab's, or None if it does not say."""
    if not (run / MANIFEST).is_file():
        return None
    try:
        manifest = json.loads((run / MANIFEST).read_text(encoding="utf-8"))
        metadata: dict[str, Any] = manifest["metadata"]
        agent = metadata.get("agent")
        overrides = [str(override) for override in metadata.get("overrides", [])]
        algo = metadata.get("algo") or algorithm_of(agent) or DEFAULT_ALGORITHM
        callback, checkpoint = metadata.get("external_callback"), metadata.get("checkpoint")
        request, start = metadata.get("request"), metadata.get("start")
        return Origin(
            str(manifest["task"]),
            algo,
            agent,
            overrides,
            callback,
            checkpoint,
            request,
            start,
            metadata.get("has_aids"),
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{run / MANIFEST} is damaged ({error!r}). Move it away, and pass --task.") from error


def had_aids(run: Path) -> bool:
    """Return whether the run was trained with the aids of ``presets=cpu``. Isaac Lab's manifest does not say."""
    recorded = getattr(read_origin(run), "has_aids", None)
    return bool(read_settings(run).get("env.compact_observations")) if recorded is None else recorded


def algorithm_of(agent: str | None) -> str | None:
    """Return the algorithm that a registry key such as ``rsl_rl_cpo_cfg_entry_point`` names, if any."""
    return next((algo for algo in ALGO_CHOICES if agent == f"rsl_rl_{algo}_cfg_entry_point"), None)
