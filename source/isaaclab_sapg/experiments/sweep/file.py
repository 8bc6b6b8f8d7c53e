"""Reads an experiment file into the list of its runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from isaaclab_sapg.algorithms.registry import DEFAULT_ALGORITHM
from isaaclab_sapg.core.schema import as_type
from isaaclab_sapg.core.trees import flattened, nested
from isaaclab_sapg.core.validation import InputError, check_range, suggest

from .documents import parse, read_documents

MAX_RUNS = 10_000

_LISTS = {"tasks": str, "algorithms": str, "seeds": int}
_FLAGS = {"max_iterations": int, "max_env_steps": int, "num_envs": int, "device": str}
"""Keys that become the ``train`` flag of the same name."""
_BUDGETS = ("max_iterations", "max_env_steps")
_OWN_FLAGS = ("task", "algo", "seed", "run_dir", *_FLAGS)
_AS_OVERRIDE = {"num_envs": "env.scene.num_envs", **dict.fromkeys(_BUDGETS, "agent.max_iterations")}
"""Keys of the file, and the override that says the same."""

Layer = dict[str, Any]


class Run(NamedTuple):
    folder: Path
    """Below the sweep's folder."""
    arguments: list[str]
    """For ``sapg train``, without ``--run_dir``."""


def read_runs(path: Path, changes: list[str]) -> list[Run]:
    """Return the runs, seed by seed. ``changes`` are ``key=value`` words, which apply to every variant."""
    base: list[Layer] = []
    variants: dict[Any, list[Layer]] = {}
    for file, document in read_documents(path).items():
        for name, settings in _variants(document.pop("variants", None) or {}, file).items():
            variants.setdefault(name, []).append(_layer(settings, f"{file}: variants.{name}."))
        base.append(_layer(document, f"{file}: ", "variants"))
    pairs = (change.partition("=") for change in changes)
    last = [_layer(nested({key: parse(text, key)}), "") for key, _, text in pairs]
    every = (_expand(_stack(*base, *own, *last), name, path) for name, own in (variants or {None: []}).items())
    runs = list(islice(chain.from_iterable(every), MAX_RUNS + 1))
    if len(runs) > MAX_RUNS:
        raise InputError(f"{path} has more than {MAX_RUNS:,} runs. Split it into several files.")
    runs = list({(run.folder, *run.arguments): run for run in runs}.values()) if changes else runs
    for folder, count in Counter(run.folder for run in runs).items():
        if count > 1:
            raise InputError(f"{path} has the run {folder} twice. Remove the repeated task, algorithm or seed.")
    return sorted(runs, key=lambda run: int(run.folder.name.removeprefix("seed_")))


def _variants(variants: Any, file: Path) -> dict[Any, Any]:
    if not isinstance(variants, dict):
        raise InputError(f"{file}: variants must map each variant's name to its settings.")
    for name in variants:
        if not isinstance(name, str) or "/" in name or not name.isprintable() or len(name.encode()) > 200:
            raise InputError(
                f"{file}: the variant {name!r:.60} cannot name a folder. Quote it, and keep it short, with no '/'."
            )
    return {name: {} if settings is None else settings for name, settings in variants.items()}


def _layer(settings: Any, where: str, *other_keys: str) -> Layer:
    """Check the settings of the file, of a variant or of the command line. ``where`` goes before their keys."""
    if not isinstance(settings, dict):
        raise InputError(f"{where.rstrip('.')} must hold 'key: value' settings, not {settings!r}.")
    layer: Layer = {}
    for key, value in settings.items():
        name, values = f"{where}{key}", value if isinstance(value, list) else [value]
        if key in _LISTS:
            layer[key] = [as_type(name, item, _LISTS[key]) for item in values]
            if not values:
                raise InputError(f"{name} is empty. List at least one.")
        elif key in _FLAGS:
            layer[key] = as_type(name, value, _FLAGS[key] | None)
        elif key == "flags":
            layer[key] = _flags(name, [] if value is None else values)
        elif key == "overrides":
            layer[key] = _overrides(name, [] if value is None else values)
        elif key == "grid":
            layer[key] = _grid(name, value or {})
        else:
            known = [*_LISTS, *_FLAGS, "flags", "overrides", "grid", *other_keys]
            raise InputError(f"{name} is not a key of an experiment file. {suggest(key, known)}")
    for seed in layer.get("seeds", []):
        check_range(f"{where}seeds", seed, least=0, most=2**32 - 1)
    if all(layer.get(key) is not None for key in _BUDGETS):
        raise InputError(f"{where}max_iterations contradicts max_env_steps. Keep one of them.")
    for key in {"agent.seed", "env.seed"} & {*layer.get("overrides", ()), *layer.get("grid", ())}:
        raise InputError(f"{where}overrides cannot hold {key}, because each run gets its own. Use the key 'seeds'.")
    for key in layer.get("overrides", {}).keys() & layer.get("grid", {}).keys():
        raise InputError(f"{where}grid and {where}overrides both hold {key}. Keep one of them.")
    return layer


def _flags(name: str, words: list[Any]) -> list[str]:
    for word in words:
        if str(word).partition("=")[0].removeprefix("--") in _OWN_FLAGS:
            raise InputError(f"{name} cannot hold {word}. The file has a key for that, or the sweep sets it.")
    return [str(word) for word in words]


def _overrides(name: str, entries: list[Any]) -> dict[str, str]:
    """Accept a mapping, dotted or nested, or a list of ``key=value`` words or of mappings."""
    overrides: dict[str, str] = {}
    for entry in entries:
        if isinstance(entry, dict):
            overrides |= {key: _as_text(key, value) for key, value in flattened(entry).items()}
        elif isinstance(entry, str) and "=" in entry:
            key, _, text = entry.partition("=")
            overrides[key.strip()] = text.strip()
        else:
            raise InputError(f"{name} must hold 'key: value' pairs, not {entry!r}.")
    return overrides


def _grid(name: str, axes: Any) -> dict[str, list[str]]:
    if not isinstance(axes, dict):
        raise InputError(f"{name} must map each override's key to a list of its values.")
    for key, values in flattened(axes).items():
        if not isinstance(values, list) or not values:
            raise InputError(f"{name}.{key} must be a list of the values to try, not {values!r}.")
    return {key: [_as_text(key, value) for value in values] for key, values in flattened(axes).items()}


def _as_text(key: str, value: Any) -> str:
    return ",".join(map(str, value)) if key == "presets" and isinstance(value, list) else str(value)


def _stack(*layers: Layer) -> Layer:
    """Later layers replace keys, except that overrides and grids add up. A key and its override replace each other."""
    result: Layer = {"algorithms": [DEFAULT_ALGORITHM], "seeds": [0], "flags": [], "overrides": {}, "grid": {}}
    for layer in layers:
        if any(key in layer for key in _BUDGETS):
            result |= dict.fromkeys(_BUDGETS)
        for key, override in _AS_OVERRIDE.items():
            if override in layer.get("overrides", {}):
                result[key] = None
            if layer.get(key) is not None:
                result["overrides"].pop(override, None)
        for key, override in _AS_OVERRIDE.items():
            if layer.get(key) is not None:
                result["grid"].pop(override, None)
            elif override in layer.get("grid", {}):
                result[key] = None
        grid = {key: values for key, values in result["grid"].items() if key not in layer.get("overrides", {})}
        result |= layer | {
            "overrides": result["overrides"] | layer.get("overrides", {}),
            "grid": grid | layer.get("grid", {}),
        }
    return result


def _expand(settings: Layer, variant: Any, path: Path) -> Iterator[Run]:
    if "tasks" not in settings:
        raise InputError(f"{path} has no tasks. Add a line such as 'tasks: [Isaac-SAPG-Reorient]'.")
    flags = [word for key in _FLAGS if settings.get(key) is not None for word in (f"--{key}", str(settings[key]))]
    grid = settings["grid"]
    for task, algo, seed, *values in product(*(settings[key] for key in _LISTS), *grid.values()):
        point = dict(zip(grid, values, strict=True))
        words = [algo] if variant in (None, "default") else [algo, variant]
        words += [
            f"{_shortest_name(key, grid)}={quote(text.replace(' ', ''), safe='[],+')}" for key, text in point.items()
        ]
        if len(label := "_".join(words)) > 250:
            raise InputError(f"{path}: the folder name {label:.60}... is too long. Use variants for such values.")
        overrides = [f"{key}={text}" for key, text in (settings["overrides"] | point).items()]
        folder = Path(task.removeprefix("Isaac-SAPG-"), label, f"seed_{seed}")
        yield Run(folder, ["--task", task, "--algo", algo, "--seed", str(seed), *flags, *settings["flags"], *overrides])


def _shortest_name(key: str, keys: Iterable[str]) -> str:
    """Return the key's last part, unless another key has the same."""
    name = key.rpartition(".")[2]
    return quote(name if sum(other.rpartition(".")[2] == name for other in keys) == 1 else key, safe="")
