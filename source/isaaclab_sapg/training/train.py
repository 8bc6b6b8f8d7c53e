"""What ``sapg train`` does once its flags are read: check everything, claim the folder, then train or resume."""

from __future__ import annotations

import argparse
import json
import os
import sys
from contextlib import ExitStack, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from isaaclab_sapg.config.experiment import Experiment
from isaaclab_sapg.config.flags import apply_simulation_flags, apply_training_flags
from isaaclab_sapg.config.memory import check_memory
from isaaclab_sapg.core import distributed
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.trees import without
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.core.versions import VERSION
from isaaclab_sapg.envs.providers import load_experiment, register_tasks
from isaaclab_sapg.envs.restoring import resumed_experiment
from isaaclab_sapg.runs.checkpoints import read_newest
from isaaclab_sapg.runs.credentials import without_credentials
from isaaclab_sapg.runs.folder import BEST, checkpoints, explaining_write_errors, locked, write_atomically
from isaaclab_sapg.runs.latest import remember_run
from isaaclab_sapg.runs.locating import create_run_folder
from isaaclab_sapg.runs.migrations import FORMAT_VERSION
from isaaclab_sapg.runs.revisions import say_if_corrected
from isaaclab_sapg.runs.stored import MANIFEST, Manifest, read_configs, read_manifest

from .resume import check_same_batch
from .runner import EnsembleRunner
from .trained_run import TrainedRun
from .warm_start import WarmStart


def experiment_of(args: argparse.Namespace, device: str | None, world_size: int) -> Experiment:
    """Return what the command asks for, checked: a new run, or the one that its ``--run_dir`` holds."""
    folder = args.run_dir
    if folder and (checkpoints(folder) or (folder / BEST).exists()):
        manifest, stored = read_manifest(folder), read_configs(folder)
        if manifest is None or not manifest.request or len(stored) < 2:
            raise InputError(
                f"{folder} holds checkpoints, but not the run.json and params/ of a run that train began. Choose"
                " another --run_dir, and pass this one as --checkpoint to start from its weights."
            )
        args.external_callback = args.external_callback or manifest.external_callback
        register_tasks(args.external_callback)
        experiment = resumed_experiment(manifest, stored, args, device)
    elif args.teacher is not None:
        experiment = TrainedRun.open_teacher(args).student_experiment(args, device)
        apply_simulation_flags(experiment, args)
    else:
        register_tasks(args.external_callback)
        experiment = load_experiment(args.task, args.algo, args.agent, args.overrides, device)
        apply_simulation_flags(experiment, args)
    apply_training_flags(experiment, args, world_size)
    experiment.prepare(args)
    experiment.learner.check_can_train(experiment.train_cfg, experiment.env_cfg.scene.num_envs)
    return experiment


def print_config(args: argparse.Namespace) -> None:
    """Print what the run would use, as YAML and nothing else."""
    with redirect_stdout(sys.stderr):
        experiment = experiment_of(args, args.device, int(os.getenv("WORLD_SIZE", "1")))
    print(yaml.dump({"task": experiment.task, **experiment.configs()}, sort_keys=False), end="")


def train(args: argparse.Namespace, source: Path | None) -> None:
    """Run one rank of the training."""
    experiment = experiment_of(args, args.device, int(os.getenv("WORLD_SIZE", "1")))
    env_cfg, cfg = experiment.env_cfg, experiment.train_cfg
    with distributed.joined(cfg["device"]), ExitStack() as held:
        start = None if source is None else WarmStart(source, experiment)
        video = None
        if args.video:
            video = experiment.video_cfg(video_length=args.video_length, video_interval=args.video_interval)
        if not args.ignore_memory:
            check_memory(experiment, video)
        folder, is_finished, seed = distributed.on_first(lambda: _claim_folder(experiment, args, start, held))
        is_first = distributed.rank() == 0
        if is_finished:
            _say(f"The run in {folder} has finished. Raise its budget to train on.")
            return
        env_cfg.seed, env_cfg.log_dir = seed + distributed.rank(), str(folder)
        if video is not None:
            video.output_dir = str(folder / "videos" / "train")

        with experiment.simulate(args, video if is_first else None) as env:
            runner = EnsembleRunner(env, cfg, str(folder), cfg["device"])
            runner.logger.git_status_repos = [__file__]
            done = runner.resume()
            if start is not None:
                start.load_into(runner.alg)
            verb = f"Resuming after iteration {done}:" if done else "Training"
            _say(f"{verb} {experiment.algo} on {experiment.task}. The run is in {folder}")
            runner.learn(cfg["max_iterations"] - done, cfg["init_at_random_ep_len"])
            _say(f"Finished. The run is in {folder}")


def _claim_folder(
    experiment: Experiment, args: argparse.Namespace, start: WarmStart | None, held: ExitStack
) -> tuple[Path, bool, int]:
    """Lock the run's folder until ``held`` closes. Return it, whether its run has finished, and the seed."""
    cfg = experiment.train_cfg
    folder = create_run_folder(args.run_dir, cfg["experiment_name"], cfg["run_name"])
    held.enter_context(locked(folder))
    remember_run(folder)
    started: dict[str, Any] = {"checkpoint": args.checkpoint, "start": start and str(start.path)}
    if checkpoints(folder):
        _, newest = read_newest(folder, discard_damaged=True)
        if newest["progress"]["iteration"] >= cfg["max_iterations"]:
            return folder, True, cfg["seed"]
        check_same_batch(newest, experiment.env_cfg.scene.num_envs, cfg["num_steps_per_env"])
        started = {key: getattr(read_manifest(folder), key, None) for key in started}
        say_if_corrected(read_configs(folder)["env"])
    command = experiment.task, experiment.agent, experiment.algo, experiment.overrides, args.external_callback
    with explaining_write_errors(folder):
        _describe(folder, experiment, Manifest(*command, **started, request=args.request))
    return folder, False, cfg["seed"]


def _describe(folder: Path, experiment: Experiment, manifest: Manifest) -> None:
    """Write ``run.json`` and ``params/``. A resumed run's are replaced in one step each."""
    experiment.env_cfg.log_dir = str(folder)
    metadata = without(manifest._asdict(), ["task"]) | {"format_version": FORMAT_VERSION, "package_version": VERSION}
    (folder / "params").mkdir(exist_ok=True)
    for name, config in {"env": experiment.env_dict(), "agent": experiment.train_cfg}.items():
        write_atomically(
            folder / "params" / f"{name}.yaml", yaml.dump(without_credentials(config), sort_keys=False).encode()
        )
    # The keys by which Isaac Lab's own commands find a run.
    entries = {"version": 1, "library": "rsl_rl", "task": experiment.task, "created_at": datetime.now(UTC).isoformat()}
    write_atomically(
        folder / MANIFEST, f"{json.dumps(entries | {'metadata': metadata}, indent=2, sort_keys=True)}\n".encode()
    )


def _say(line: str) -> None:
    if distributed.rank() == 0:
        logger.info(line)
