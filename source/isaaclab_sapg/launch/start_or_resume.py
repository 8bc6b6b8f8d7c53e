"""What ``sapg train`` does once its flags are read: check everything, claim the folder, then train or resume."""

from __future__ import annotations

import argparse
import math
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from isaaclab.utils import to_dict
from isaaclab_rl.entrypoints.common import dump_train_configs, write_run_manifest

from isaaclab_sapg import distributed
from isaaclab_sapg.baselines.names import is_pbt
from isaaclab_sapg.baselines.pbt.settings import check_population_trains, learner_cfg
from isaaclab_sapg.baselines.stock import check_is_stock
from isaaclab_sapg.ensemble.config.convert import is_ensemble, parse_train_cfg
from isaaclab_sapg.ensemble.config.former_defaults import CHANGED, CHOSEN, kept_defaults, notice
from isaaclab_sapg.ensemble.config.settings import check_trainable
from isaaclab_sapg.ensemble.state.fitting import check_same_network, check_same_policies
from isaaclab_sapg.ensemble.state.formats import POPULATION, is_ensembles, must_spread
from isaaclab_sapg.runner.resume import check_same_batch
from isaaclab_sapg.runner.runner import Runner
from isaaclab_sapg.runs.checkpoints import read_newest
from isaaclab_sapg.runs.credentials import without_credentials
from isaaclab_sapg.runs.description import had_aids, read_origin, read_settings
from isaaclab_sapg.runs.folder import (
    BEST,
    checkpoints,
    explaining_write_errors,
    locked,
    write_atomically,
)
from isaaclab_sapg.runs.latest import remember_run
from isaaclab_sapg.runs.locating import create_run_folder, open_checkpoint, say_if_corrected
from isaaclab_sapg.runs.revisions import without_corrections
from isaaclab_sapg.runs.sameness import check_unchanged, differences
from isaaclab_sapg.trees import flattened, merged, nested
from isaaclab_sapg.validation import InputError

from .experiment import UNAIDED, Experiment, load_experiment, register_tasks
from .idle_settings import check_all_is_read
from .memory import check_memory
from .overrides import keys_of
from .simulation import apply_simulation_flags, check_task_fits, recorder_cfg, simulate
from .warm_start import check_warm_start, warm_start


def train(args: argparse.Namespace, source: Path | None) -> None:
    """Run one rank of the training."""
    register_tasks(args.external_callback)
    experiment = experiment_of(args, args.device)
    env_cfg, cfg = experiment.env_cfg, experiment.train_cfg
    with distributed.joined(cfg["device"]), ExitStack() as held:
        apply_flags(experiment, args, distributed.world_size())
        source = check_source(source, experiment)
        video = None
        if args.video:
            video = recorder_cfg(env_cfg, video_length=args.video_length, video_interval=args.video_interval)
        if not args.ignore_memory:
            check_memory(experiment, video)
        folder, is_finished, seed = distributed.on_first(lambda: _claim_folder(experiment, args, source, held))
        is_first = distributed.rank() == 0
        if is_finished:
            _say(f"The run in {folder} has finished. Raise its budget to train on.")
            return
        env_cfg.seed, env_cfg.log_dir = seed + distributed.rank(), str(folder)
        if video is not None:
            video.output_dir = str(folder / "videos" / "train")

        with simulate(experiment, args, video if is_first else None) as env:
            runner = Runner(env, cfg, str(folder), cfg["device"])
            runner.logger.git_status_repos = [__file__]
            done = runner.resume()
            if source is not None:
                warm_start(runner, source, experiment)
            verb = f"Resuming after iteration {done}:" if done else "Training"
            _say(f"{verb} {experiment.algo} on {experiment.task}. The run is in {folder}")
            runner.learn(cfg["max_iterations"] - done, cfg["init_at_random_ep_len"])
            _say(f"Finished. The run is in {folder}")


def experiment_of(args: argparse.Namespace, device: str | None) -> Experiment:
    """Return what the command asks for. A run that began before ``presets=cpu`` had aids goes on without them."""
    has_aids = True
    if args.run_dir and checkpoints(args.run_dir) and (origin := read_origin(args.run_dir)):
        has_aids = had_aids(args.run_dir) or any(UNAIDED in override for override in origin.overrides)
    return load_experiment(args.task, args.algo, args.agent, args.overrides, device, has_aids=has_aids)


def apply_flags(experiment: Experiment, args: argparse.Namespace, world_size: int) -> None:
    """Write the flags into the configs, and check that they can train."""
    cfg = experiment.train_cfg
    is_picked = (cfg["seed"] if args.seed is None else args.seed) == -1
    apply_simulation_flags(experiment, args)
    if is_picked and args.run_dir and checkpoints(args.run_dir):  # Then it is the one that was picked at the start.
        experiment.env_cfg.seed = cfg["seed"] = read_settings(args.run_dir).get("agent.seed", cfg["seed"])
    num_envs, num_steps = experiment.env_cfg.scene.num_envs, cfg["num_steps_per_env"]
    if args.max_env_steps is not None:
        cfg["max_iterations"] = math.ceil(args.max_env_steps / (world_size * num_envs * num_steps))
    for key in ("max_iterations", "keep_last", "experiment_name", "run_name", "logger", "console"):
        if getattr(args, key) is not None:
            cfg[key] = getattr(args, key)
    if args.log_project_name:
        cfg["wandb_project"] = cfg["neptune_project"] = args.log_project_name
    check_all_is_read(cfg, args)
    if cfg["logger"] in ("wandb", "neptune") and find_spec(cfg["logger"]) is None:
        raise InputError(f"The {cfg['logger']} logger is not installed. Run: pip install {cfg['logger']}")
    if args.run_dir and checkpoints(args.run_dir) and is_ensemble(cfg):
        _keep_former_defaults(experiment, args.run_dir)
    check_can_train(experiment)


def _keep_former_defaults(experiment: Experiment, folder: Path) -> None:
    """Put the defaults with which the run was saved into the config, where neither start has an override for them."""
    cfg, origin = experiment.train_cfg, read_origin(folder)
    overrides = (*experiment.overrides, *getattr(origin, "overrides", ()))
    overridden = tuple(f"{key}." for key in keys_of(overrides))
    cfg[CHOSEN] = [key for key in CHANGED if f"agent.algorithm.{key}.".startswith(overridden)]
    saved = nested(read_settings(folder)).get("agent", {}).get("algorithm", {})
    present = flattened(asdict(parse_train_cfg(cfg).algorithm))
    if kept := kept_defaults(flattened(saved), present, cfg[CHOSEN]):
        cfg["algorithm"] = merged(cfg["algorithm"], nested(kept))
        _say(notice(kept))


def check_can_train(experiment: Experiment) -> None:
    """Raise :class:`InputError` if the rollout is too small for the ensemble's policies or minibatches."""
    cfg, num_envs = experiment.train_cfg, experiment.env_cfg.scene.num_envs
    if is_pbt(cfg):
        check_population_trains(cfg, num_envs)
    elif is_ensemble(cfg):
        learner = parse_train_cfg(cfg)
        check_trainable(learner.algorithm, num_envs, cfg["num_steps_per_env"], learner.is_recurrent)


def check_source(source: Path | None, experiment: Experiment) -> Path | None:
    """Return the file that a new run starts from, after checking that it fits."""
    if source is None:
        return None
    path, saved = open_checkpoint(source)
    cfg = experiment.train_cfg
    if not is_ensemble(cfg):
        check_is_stock(saved)
    else:
        is_population = is_pbt(cfg) and POPULATION in saved
        learner = parse_train_cfg(learner_cfg(cfg) if is_pbt(cfg) and not is_population else cfg)
        if is_ensembles(saved) and (is_population or not must_spread(saved, learner.algorithm)):
            check_same_policies(saved, learner.algorithm)
        cfg = cfg | learner.as_dict()
    check_task_fits(saved, experiment)
    check_same_network(saved, cfg)
    check_warm_start(path, experiment)
    return path


def check_same_experiment(folder: Path, experiment: Experiment, source: str | None) -> None:
    """Raise :class:`InputError`, naming the setting, if the run in ``folder`` is another experiment."""
    origin, saved = read_origin(folder), read_settings(folder)
    if origin is None or not saved:
        raise InputError(
            f"{folder} holds checkpoints, but not the run.json and params/ that say how they were made. Choose another"
            " --run_dir, and pass this one as --checkpoint to start from its weights."
        )
    check_unchanged({"--task": origin.task}, {"--task": experiment.task})
    check_unchanged({"--checkpoint": origin.checkpoint}, {"--checkpoint": source or origin.checkpoint})
    with tempfile.TemporaryDirectory() as scratch:
        dump_train_configs(scratch, experiment.env_cfg, experiment.train_cfg)
        present = read_settings(Path(scratch))
    saved = without_corrections(saved, {*origin.overrides} ^ {*experiment.overrides})
    if differences(saved, present):  # The settings decide. The algorithm's name only explains their difference best.
        check_unchanged({"--algo": origin.algo}, {"--algo": experiment.algo})
        check_unchanged(saved, present)


def _claim_folder(
    experiment: Experiment, args: argparse.Namespace, start: Path | None, held: ExitStack
) -> tuple[Path, bool, int]:
    """Lock the run's folder until ``held`` closes. Return it, whether its run has finished, and the seed."""
    cfg, source = experiment.train_cfg, args.checkpoint
    folder = create_run_folder(args.run_dir, cfg["experiment_name"], cfg["run_name"])
    if checkpoints(folder) or (folder / BEST).exists():  # run.json and params/ are that file's too.
        check_same_experiment(folder, experiment, source)
    held.enter_context(locked(folder))
    remember_run(folder)
    started = {"checkpoint": source, "start": start and str(start)}
    if checkpoints(folder):
        _, newest = read_newest(folder, discard_damaged=True)
        if newest["progress"]["iteration"] >= cfg["max_iterations"]:
            return folder, True, cfg["seed"]
        check_same_batch(newest, experiment.env_cfg.scene.num_envs, cfg["num_steps_per_env"])
        started = {key: getattr(read_origin(folder), key, None) for key in started}
        say_if_corrected(folder)
    flags = {"external_callback": args.external_callback, **started, "request": args.request}
    with explaining_write_errors(folder):
        _describe(folder, experiment, flags)
    return folder, False, cfg["seed"]


def _describe(folder: Path, experiment: Experiment, flags: dict[str, Any]) -> None:
    """Write ``run.json`` and ``params/``. A resumed run's are replaced in one step each."""
    experiment.env_cfg.log_dir = str(folder)
    origin = {"agent": experiment.agent, "algo": experiment.algo, "overrides": experiment.overrides, **flags}
    origin["has_aids"] = experiment.has_aids
    (folder / "params").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        write_run_manifest(scratch, library="rsl_rl", task=experiment.task, metadata=origin)
        dump_train_configs(scratch, *without_credentials((to_dict(experiment.env_cfg), experiment.train_cfg)))
        for file in filter(Path.is_file, Path(scratch).rglob("*")):
            write_atomically(folder / file.relative_to(scratch), file.read_bytes())


def _say(line: str) -> None:
    if distributed.rank() == 0:
        print(f"[INFO] {line}", flush=True)
