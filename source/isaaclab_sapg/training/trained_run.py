"""Rebuilds a trained run's task and networks, for ``play`` and ``evaluate``, and its task for a student."""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isaaclab_sapg.config.overrides import CURRICULUM_STARTS, keys_of
from isaaclab_sapg.core.trees import without
from isaaclab_sapg.core.validation import InputError, check_range
from isaaclab_sapg.runs.comparing import is_incidental
from isaaclab_sapg.runs.locating import find_checkpoint, open_checkpoint, task_id
from isaaclab_sapg.runs.revisions import say_if_corrected
from isaaclab_sapg.runs.stored import MANIFEST, Manifest, read_configs, read_manifest

if TYPE_CHECKING:
    from isaaclab_sapg.config.experiment import Experiment

    from .runner import EnsembleRunner


@dataclass
class TrainedRun:
    """A checkpoint, and how its run was made. Imports that take seconds wait until these two have been checked."""

    path: Path
    checkpoint: dict[str, Any]
    manifest: Manifest
    restores_curriculum: bool

    @classmethod
    def open(cls, args: argparse.Namespace, found: Path | None = None) -> TrainedRun:
        """``found`` stands in for what ``--checkpoint`` means."""
        _check_overrides(args)
        found = found or find_checkpoint(args.checkpoint, args.task)
        run = found if found.is_dir() else found.parent
        manifest = read_manifest(run)
        path, checkpoint = open_checkpoint(found)
        task = task_id(args.task)
        if manifest is None or task not in (None, manifest.task):
            if task is None:
                raise InputError(f"{run} has no {MANIFEST} to name the checkpoint's task. Pass --task.")
            manifest = Manifest(task)
        return cls(path, checkpoint, manifest, keys_of(args.overrides).isdisjoint(CURRICULUM_STARTS))

    @classmethod
    def open_teacher(cls, args: argparse.Namespace) -> TrainedRun:
        """Open ``--teacher``. The overrides are the student's."""
        return cls.open(argparse.Namespace(task=args.task, overrides=[]), find_checkpoint(args.teacher, args.task))

    @property
    def num_policies(self) -> int:
        return self.checkpoint["num_policies"]

    def check_policy_id(self, policy_id: int) -> None:
        check_range("--policy_id", policy_id, least=0, most=self.num_policies - 1)

    def experiment(self, args: argparse.Namespace, play_mode: bool, max_envs: int | None) -> Experiment:
        """Return the run's experiment with the user's changes. ``max_envs`` applies unless they chose a number."""
        from isaaclab_sapg.algorithms.convert import learner_class
        from isaaclab_sapg.config.flags import apply_simulation_flags

        experiment, stored = self._task(args, self.checkpoint["algo"], args.overrides, args.device, play_mode)
        # The seed stays the task's, so that all runs are scored on the same episodes.
        agent = without(stored.get("agent", {}) | self.checkpoint["config"], ["seed"])
        cfg = experiment.train_cfg | {key: value for key, value in agent.items() if not is_incidental(key)}
        experiment.train_cfg = learner_class(cfg).for_inference(cfg)
        if getattr(experiment.env_cfg, "start_bank", None):
            experiment.env_cfg.start_bank = None
        if max_envs is not None and "env.scene.num_envs" not in keys_of(args.overrides):
            experiment.env_cfg.scene.num_envs = min(experiment.env_cfg.scene.num_envs, max_envs)
        apply_simulation_flags(experiment, args)
        experiment.prepare(args)
        return experiment

    def student_experiment(self, args: argparse.Namespace, device: str | None) -> Experiment:
        """Return an experiment that learns from this run, in the task as this run had it."""
        teacher = f"agent.algorithm.teacher={str(self.path)!r}"
        if "agent.algorithm.teacher" in keys_of(args.overrides):
            raise InputError("agent.algorithm.teacher contradicts --teacher. Pass only one of them.")
        args.external_callback = args.external_callback or self.manifest.external_callback
        experiment, stored = self._task(args, args.algo, [*args.overrides, teacher], device, False, args.agent)
        if "agent.clip_actions" not in keys_of(args.overrides):
            config = experiment.train_cfg | stored.get("agent", {}) | self.checkpoint["config"]
            experiment.train_cfg["clip_actions"] = config["clip_actions"]
        return experiment

    def _task(
        self,
        args: argparse.Namespace,
        algo: str,
        overrides: list[str],
        device: str | None,
        play: bool,
        agent: str | None = None,
    ) -> tuple[Experiment, dict[str, Any]]:
        """Return an experiment with the run's environment and these changes, and the run's stored configs."""
        from isaaclab_sapg.config.experiment import SIZES, selected_names
        from isaaclab_sapg.envs.providers import register_tasks
        from isaaclab_sapg.envs.restoring import restore_env, with_changes

        manifest, own_choice = self.manifest, ("env.scene.num_envs", "env.sim.device", "env.seed")
        register_tasks(args.external_callback or manifest.external_callback)
        stored = read_configs(self.path.parent) if manifest == read_manifest(self.path.parent) else {}
        manifest = manifest._replace(overrides=[word for word in manifest.overrides if not word.startswith(own_choice)])
        load = partial(with_changes, manifest, algo, device=device, agent=agent, play=play)
        experiment, changed = load(overrides)
        if manifest.request and "env" in stored:
            restore_env(experiment, stored["env"], {*changed, *own_choice})
        elif not selected_names([*manifest.overrides, *overrides]) & SIZES and hasattr(experiment.env_cfg, "shaping"):
            for size in ("cpu_unaided", "cpu"):  # Nothing records the preset, but the observations' size tells.
                if not experiment.fits(self.checkpoint):
                    experiment, _ = load([f"presets={size}", *overrides])
        experiment.check_fits(self.checkpoint)
        say_if_corrected(stored.get("env", {}))
        return experiment, stored

    def runner(self, env: Any, experiment: Experiment) -> EnsembleRunner:
        """Return a runner with the checkpoint loaded."""
        from .runner import EnsembleRunner

        runner = EnsembleRunner(env, experiment.train_cfg, device=experiment.train_cfg["device"])
        wanted = {"actor": True, "critic": "critic_state_dict" in self.checkpoint}
        runner.alg.load(self.checkpoint, wanted | {"curriculum": self.restores_curriculum}, strict=True)
        return runner


def _check_overrides(args: argparse.Namespace) -> None:
    """Refuse the overrides that nothing would read."""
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
