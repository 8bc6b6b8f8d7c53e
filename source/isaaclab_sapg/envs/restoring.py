"""Builds an experiment from a run folder. The stored config decides, and not today's defaults.

The training config is plain data, and is used as it is. An environment's config also holds code. So it is built from
the task's class with the run's overrides, and then gets the stored value of every setting whose default has changed.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Collection, Sequence
from dataclasses import is_dataclass
from functools import partial
from typing import Any

from isaaclab_sapg.algorithms.convert import check_have_effect, resolve
from isaaclab_sapg.config.experiment import NATIVE_PRESET, SIZES, Experiment, selected_names
from isaaclab_sapg.config.flags import apply_simulation_flags
from isaaclab_sapg.config.overrides import as_tree, keys_of
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.plain import as_plain
from isaaclab_sapg.core.trees import flattened, merged
from isaaclab_sapg.runs.comparing import Difference, differences, is_incidental, listed, refuse, say_kept
from isaaclab_sapg.runs.credentials import HIDDEN
from isaaclab_sapg.runs.locating import task_id
from isaaclab_sapg.runs.revisions import is_corrected
from isaaclab_sapg.runs.stored import Manifest, as_stored

from .providers import load_experiment

_FOLLOWS_THE_DEVICE = ("env.sim.physics.class_type", "env.sim.physics.solver_cfg.class_type")
"""MuJoCo runs natively on a CPU and through Warp on a GPU, whichever of them the run had."""


def resumed_experiment(
    manifest: Manifest, stored: dict[str, Any], args: argparse.Namespace, device: str | None
) -> Experiment:
    """Return the run's experiment. Raises :class:`InputError` if the command has a setting that contradicts it."""
    agent = resolve(stored["agent"])
    flags = {"--task": task_id(args.task), "--algo": args.algo, "--checkpoint": args.checkpoint}
    before = {"--task": manifest.task, "--algo": agent["algo"], "--checkpoint": manifest.checkpoint}
    flags["--teacher"], before["--teacher"] = args.teacher, (manifest.request or {}).get("teacher", args.teacher)
    refuse(differences(before, before | {flag: value for flag, value in flags.items() if value is not None}))

    # How long and where a run trains follows the present command alone.
    own = [override for override in manifest.overrides if not is_incidental(_key(override))]
    new = [override for override in args.overrides if override not in own]
    for_learner = [word for word in new if word.startswith("agent.") and not is_incidental(_key(word).split(".")[1])]
    typed = [override for override in new if override not in for_learner]
    experiment, changed = with_changes(manifest._replace(overrides=own), agent["algo"], typed, device, agent=args.agent)
    experiment.train_cfg["seed"] = agent["seed"]
    seed = None if args.seed == -1 else args.seed  # It was picked at the first start.
    apply_simulation_flags(experiment, argparse.Namespace(**vars(args) | {"seed": seed}))
    changed |= {"env.seed", "agent.seed"} | ({"env.scene.num_envs"} if args.num_envs else set())

    stored = stored | as_stored({"agent": as_plain(agent)})
    found = differences(stored, experiment.configs())
    refuse([change for change in found if change.overlaps(changed)])
    restore_env(experiment, stored["env"], changed)
    today = {key: value for key, value in experiment.train_cfg.items() if is_incidental(key)}
    changes = as_tree(dict(override.partition("=")[::2] for override in for_learner)).get("agent", {})
    cfg = merged({key: value for key, value in agent.items() if not is_incidental(key)} | today, changes)
    experiment.train_cfg = as_plain(resolve(_with_credentials(cfg, experiment.train_cfg)))
    check_have_effect(experiment.train_cfg, flattened(changes), "agent.")
    refuse(differences({"agent": stored["agent"]}, as_stored({"agent": experiment.train_cfg})))

    left_out = [word for word in own if word not in args.overrides and _key(word).startswith("env.")]
    kept = [change for change in found if not is_corrected(change.key, stored["env"])]
    if os.getenv("RANK", "0") == "0":
        say_kept(
            [change for change in kept if not change.overlaps([*keys_of(args.overrides), *_FOLLOWS_THE_DEVICE])],
            left_out,
        )
    experiment.overrides += [word for word in own if word.startswith("agent.")] + for_learner
    return experiment


def with_changes(
    manifest: Manifest, algo: str, typed: list[str], device: str | None, agent: str | None = None, play: bool = False
) -> tuple[Experiment, set[str]]:
    """Return the task with the run's overrides and then the ``typed`` ones, and the keys that the second kind changes.

    A preset, another ``agent`` and ``play`` change many keys, so those are found by building the task both ways.
    """
    own = [override for override in manifest.overrides if not override.startswith("agent.")]
    load = partial(load_experiment, manifest.task, algo)
    experiment = load(agent or manifest.agent, _combined(own, typed), device, play)
    experiment.notice, changed = None, keys_of(typed)
    if play or agent or typed:
        device = "cpu" if NATIVE_PRESET in selected_names(own) else experiment.env_cfg.sim.device
        changed |= {
            change.key for change in differences(load(manifest.agent, own, device).configs(), experiment.configs())
        }
    return experiment, changed


def restore_env(experiment: Experiment, stored: dict[str, Any], changed: Collection[str]) -> None:
    """Give the environment's config the stored values, except for the ``changed`` keys and later corrections."""

    def open_differences() -> list[Difference]:
        found = differences({"env": stored}, {"env": experiment.configs()["env"]})
        free = [*changed, *_FOLLOWS_THE_DEVICE]
        return [change for change in found if not change.overlaps(free) and not is_corrected(change.key, stored)]

    if found := open_differences():
        for change in found:
            _restore(experiment.env_cfg, change)
        experiment.check_env()
        if lost := listed(change.key for change in open_differences()):
            logger.warning(f"The task's code has changed since the run was saved, and it cannot keep its {lost}.")


def _restore(env_cfg: Any, change: Difference) -> None:
    """Write one stored value back. Code, and the paths of files, stay as the task has them today."""
    *path, name = change.path[1:]
    owner = env_cfg
    for part in path:
        owner = getattr(owner, part) if is_dataclass(owner) else owner[part]
    if isinstance(owner, dict) and not change.is_stored:
        del owner[name]
    elif isinstance(owner, dict) or (is_dataclass(owner) and hasattr(owner, name)):
        values = owner if isinstance(owner, dict) else vars(owner)
        present = values.get(name)
        is_file = str(name).endswith(("_path", "_file", "_dir"))
        if change.stored is None and is_dataclass(present):  # This is how Isaac Lab leaves out an asset or a term.
            values[name] = None
        elif change.is_stored and _is_plain(change.stored) and _is_plain(present) and not is_file:
            values[name] = _as_tuples(change.stored) if isinstance(present, tuple) else change.stored


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    return value is None or (type(value) in (bool, int, float, str) and HIDDEN not in str(value))


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _with_credentials(stored: Any, present: Any) -> Any:
    """Return a stored config with the task's own values where credentials were hidden."""
    if isinstance(stored, dict) and isinstance(present, dict):
        return {key: _with_credentials(value, present.get(key)) for key, value in stored.items()}
    return present if isinstance(stored, str) and HIDDEN in stored else stored


def _combined(own: Sequence[str], typed: list[str]) -> list[str]:
    """Return a run's overrides and then the typed ones, which replace those of the same key. The run's size stays."""
    kept = [override for override in own if _key(override) not in keys_of(typed)]
    if not selected_names([*kept, *typed]) & SIZES:
        kept = [*(f"presets={size}" for size in selected_names([*own]) & SIZES), *kept]
    return [*kept, *typed]


def _key(override: str) -> str:
    return override.partition("=")[0]
