"""Rebuilds a trained run's task and networks, for ``play`` and ``evaluate``."""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isaaclab_sapg.ensemble.config.recipes import DEFAULT_ALGORITHM, STOCK
from isaaclab_sapg.runs.description import MANIFEST, Origin, read_origin
from isaaclab_sapg.runs.locating import find_checkpoint, open_checkpoint, say_if_corrected
from isaaclab_sapg.validation import InputError, check_range

if TYPE_CHECKING:
    from .experiment import Experiment


@dataclass
class Trained:
    """A checkpoint, and how its run was made. Imports that take seconds wait until these two have been checked."""

    path: Path
    checkpoint: dict[str, Any]
    origin: Origin

    @classmethod
    def open(cls, args: argparse.Namespace) -> Trained:
        for override in args.overrides:
            if override.startswith("agent."):
                raise InputError(
                    f"{override} cannot apply: the checkpoint defines the agent. Override only env.* keys."
                )
        found = find_checkpoint(args.checkpoint, args.task)
        run = found if found.is_dir() else found.parent
        origin = read_origin(run)
        is_stock = origin is not None and origin.algo == STOCK
        path, checkpoint = open_checkpoint(found, is_stock)
        if origin is None or args.task not in (None, origin.task):
            if args.task is None:
                raise InputError(f"{run} has no {MANIFEST} to name the checkpoint's task. Pass --task.")
            if is_stock:
                raise InputError(f"A stock run plays only its own task, {origin and origin.task}. Leave --task out.")
            origin = Origin(args.task, DEFAULT_ALGORITHM, None, [], None)
        return cls(path, checkpoint, origin)

    @property
    def is_stock(self) -> bool:
        return self.origin.algo == STOCK

    @property
    def num_policies(self) -> int:
        return 1 if self.is_stock else self.checkpoint["ensemble_cfg"]["algorithm"]["num_policies"]

    def check_policy_id(self, policy_id: int) -> None:
        check_range("--policy_id", policy_id, least=0, most=self.num_policies - 1)

    def experiment(self, args: argparse.Namespace, play_mode: bool, max_envs: int | None) -> Experiment:
        """Return the run's experiment with the user's changes. ``max_envs`` applies unless they chose a number."""
        from .experiment import load_experiment, register_tasks
        from .simulation import apply_simulation_flags, check_task_fits

        origin = self.origin
        register_tasks(args.external_callback or origin.external_callback)
        given = {override.partition("=")[0] for override in args.overrides}
        dropped = given | {"env.scene.num_envs", "env.sim.device", "agent.device"}
        needed = "agent." if self.is_stock else "agent.clip_actions="  # An ensemble's checkpoint defines its networks.
        kept = [
            override
            for override in origin.overrides
            if override.partition("=")[0] not in dropped
            and (override.startswith(needed) or not override.startswith("agent."))
        ]
        experiment = load_experiment(
            origin.task, origin.algo, origin.agent, kept + args.overrides, args.device, play_mode
        )
        experiment.notice = None
        if max_envs is not None and "env.scene.num_envs" not in given:
            experiment.env_cfg.scene.num_envs = min(experiment.env_cfg.scene.num_envs, max_envs)
        apply_simulation_flags(experiment, args)
        if not self.is_stock:
            check_task_fits(self.checkpoint, experiment)
        say_if_corrected(self.path.parent)
        return experiment

    def runner(self, env: Any, experiment: Experiment) -> Any:
        """Return a runner with the checkpoint loaded."""
        from rsl_rl.runners import OnPolicyRunner

        from isaaclab_sapg.runner.runner import EnsembleRunner

        cfg = experiment.train_cfg | self.checkpoint.get("ensemble_cfg", {})
        runner = (OnPolicyRunner if self.is_stock else EnsembleRunner)(env, cfg, device=cfg["device"])
        runner.alg.load(self.checkpoint, {"actor": True, "critic": True}, strict=True)
        return runner

    def selecting(self, policy_id: int) -> dict[str, int]:
        """Return the keywords that make the runner's methods take this policy. rsl_rl's runner has only one."""
        return {} if self.is_stock else {"policy_id": policy_id}


def require_writable(folder: Path, remedy: str) -> None:
    """Create the folder now, so that no work is done for nothing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. {remedy}") from error
