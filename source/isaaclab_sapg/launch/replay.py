"""Rebuilds a trained run's task and networks, for ``play`` and ``evaluate``."""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isaaclab_sapg.ensemble.config.recipes import DEFAULT_ALGORITHM, STOCK
from isaaclab_sapg.runs.description import MANIFEST, Origin, had_aids, read_origin
from isaaclab_sapg.runs.locating import find_checkpoint, open_checkpoint, say_if_corrected, task_id
from isaaclab_sapg.validation import InputError, check_range

from .overrides import CURRICULUM_STARTS, keys_of

if TYPE_CHECKING:
    from isaaclab_sapg.runner.runner import Runner

    from .experiment import Experiment


@dataclass
class Replay:
    """A checkpoint, and how its run was made. Imports that take seconds wait until these two have been checked."""

    path: Path
    checkpoint: dict[str, Any]
    origin: Origin
    restores_curriculum: bool

    @classmethod
    def open(cls, args: argparse.Namespace, found: Path | None = None) -> Replay:
        """``found`` stands in for what ``--checkpoint`` means."""
        _check_overrides(args)
        found = found or find_checkpoint(args.checkpoint, args.task)
        run = found if found.is_dir() else found.parent
        origin = read_origin(run)
        path, checkpoint = open_checkpoint(found)
        task = task_id(args.task)
        if origin is None or task not in (None, origin.task):
            if task is None:
                raise InputError(f"{run} has no {MANIFEST} to name the checkpoint's task. Pass --task.")
            origin = Origin(task, DEFAULT_ALGORITHM, None, [], None)
        # The checkpoint knows best: the manifest of Isaac Lab's own command names no algorithm.
        origin = origin if "ensemble_cfg" in checkpoint else origin._replace(algo=STOCK)
        return cls(path, checkpoint, origin, keys_of(args.overrides).isdisjoint(CURRICULUM_STARTS))

    @property
    def definition(self) -> dict[str, Any]:
        """The entries of the training config that the checkpoint fixes. One of rsl_rl's own PPO has none."""
        return self.checkpoint.get("ensemble_cfg", {})

    @property
    def num_policies(self) -> int:
        return self.definition["algorithm"]["num_policies"] if self.definition else 1

    def check_policy_id(self, policy_id: int) -> None:
        check_range("--policy_id", policy_id, least=0, most=self.num_policies - 1)

    def experiment(self, args: argparse.Namespace, play_mode: bool, max_envs: int | None) -> Experiment:
        """Return the run's experiment with the user's changes. ``max_envs`` applies unless they chose a number."""
        from .experiment import load_experiment, register_tasks
        from .simulation import apply_simulation_flags, check_task_fits

        origin = self.origin
        register_tasks(args.external_callback or origin.external_callback)
        given = keys_of(args.overrides)
        dropped = given | {"env.scene.num_envs", "env.sim.device", "agent.device"}
        needed = "agent.clip_actions=" if self.definition else "agent."
        kept = [
            override
            for override in origin.overrides
            if override.partition("=")[0] not in dropped
            and (override.startswith(needed) or not override.startswith("agent."))
        ]
        load = partial(load_experiment, origin.task, origin.algo, origin.agent, kept + args.overrides, args.device)
        experiment = load(play_mode, has_aids=had_aids(self.path.parent))
        is_unknown, size = origin.has_aids is None and experiment.is_built_in, self.checkpoint["num_observations"]
        if is_unknown and size not in (None, experiment.env_cfg.observation_space):  # Aids change the observations.
            experiment = load(play_mode, has_aids=True)
        if getattr(experiment.env_cfg, "start_bank", None):
            experiment.env_cfg.start_bank = None
        experiment.notice = None
        if max_envs is not None and "env.scene.num_envs" not in given:
            experiment.env_cfg.scene.num_envs = min(experiment.env_cfg.scene.num_envs, max_envs)
        apply_simulation_flags(experiment, args)
        check_task_fits(self.checkpoint, experiment)
        say_if_corrected(self.path.parent)
        return experiment

    def check_memory(self, experiment: Experiment, video: Any = None) -> None:
        """Raise :class:`InputError` if the environments, or a clip of ``video``'s, cannot fit."""
        from .memory import check_memory

        check_memory(replace(experiment, train_cfg=experiment.train_cfg | self.definition), video, trains=False)

    def runner(self, env: Any, experiment: Experiment) -> Runner:
        """Return a runner with the checkpoint loaded."""
        from isaaclab_sapg.runner.runner import Runner

        cfg = experiment.train_cfg | self.definition
        if self.definition:  # These only shape training, and the user's code for them need not be installed here.
            cfg["algorithm"] = cfg["algorithm"] | {"extensions": {}, "symmetry_cfg": None, "imitation": {}}
        runner = Runner(env, cfg, device=cfg["device"])
        wanted = {
            "actor": True,
            "critic": "critic_state_dict" in self.checkpoint,
            "curriculum": self.restores_curriculum,
        }
        runner.alg.load(self.checkpoint, wanted, strict=True)
        return runner


def _check_overrides(args: argparse.Namespace) -> None:
    """Refuse those that nothing would read."""
    for override in args.overrides:
        if override.startswith("agent."):
            raise InputError(f"{override} cannot apply: the checkpoint defines the agent. Override only env.* keys.")
        key, _, text = override.partition("=")
        if key.startswith(("env.start_bank", "env.shaping")) or (key == "presets" and "start_bank" in text):
            raise InputError(f"{override} is for training. A score uses the task's own resets and rewards.")
        if override.startswith("env.video_camera.") and not args.video:
            raise InputError(f"{override} has no effect without --video. Add --video.")


def require_writable(folder: Path, remedy: str) -> None:
    """Create the folder now, so that no work is done for nothing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. {remedy}") from error
