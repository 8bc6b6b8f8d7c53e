"""``sapg evaluate``."""

from __future__ import annotations

import argparse
import itertools
import json
import math
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from isaaclab_sapg.config.overrides import TOLERANCE, keys_of
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError, check_range
from isaaclab_sapg.runs.folder import EVALUATIONS, explaining_write_errors, write_atomically
from isaaclab_sapg.runs.locating import find_checkpoints
from isaaclab_sapg.training.trained_run import TrainedRun, require_writable

from .arguments import Parser, add_simulation_flags, count

if TYPE_CHECKING:
    import torch

    from isaaclab_sapg.config.experiment import Experiment

_MAX_DEFAULT_ENVS = 1024
_MAX_FILMED = 16
_MAX_EPISODES = 10**7
"""Of all environments and policies together. The JSON file lists every one."""


def make_parser() -> Parser:
    parser = Parser("evaluate", "Score trained policies on a fixed number of whole episodes in every environment.")
    parser.add_argument("--checkpoint", default="latest", help="A file, a run, a folder of runs, pretrained or latest.")
    parser.add_argument("--policy_id", default="0", help="One policy, several such as 0,2,5, or all (0, the leader).")
    parser.add_argument("--episodes", type=count, default=1, help="Episodes per environment (1).")
    parser.add_argument(
        "--stochastic", action="store_true", help="Sample actions, as in training, in place of the mean."
    )
    parser.add_argument("--tolerance", type=float, help="The Kuka tasks' success tolerance [m]. By default the run's.")
    parser.add_argument("--output", type=Path, help="The JSON file. By default in the run's evaluations/.")
    add_simulation_flags(parser)
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    args = make_parser().parse(argv)
    if args.tolerance is not None:
        check_range("--tolerance", args.tolerance, above=0)
    if args.output is not None and args.output.suffix != ".json":
        raise InputError(f"--output must name a .json file, not {args.output}.")
    return args


class Job(NamedTuple):
    """One checkpoint to score. It is read again when its turn comes, because a sweep's may not all fit into memory."""

    path: Path
    experiment: Experiment
    policy_ids: list[int]


def run(argv: list[str]) -> None:
    args = parse(argv)
    found = find_checkpoints(args.checkpoint, args.task)
    if len(found) > 1 and args.output:
        raise InputError(f"--output names one file, and there are {len(found)} runs. Leave it out, or name one run.")
    by_scene: dict[str, list[Job]] = {}
    for job in (_checked_job(args, path) for path in found):
        scene = job.experiment.task, job.experiment.env_dict(), job.experiment.train_cfg["clip_actions"]
        by_scene.setdefault(repr(scene), []).append(job)

    from isaaclab_sapg.core.env_hooks import curriculum_state

    for jobs in by_scene.values():
        with jobs[0].experiment.simulate(args) as env:
            logger.info(f"{args.episodes} episode(s) in each of {env.num_envs} environments, with 95% intervals.")
            first_stage = curriculum_state(env)
            for job in jobs:
                logger.info(f"Scoring {job.path}")
                _evaluate(env, job, args, first_stage)


def _checked_job(args: argparse.Namespace, found: Path) -> Job:
    from isaaclab_sapg.config.memory import check_memory

    trained = TrainedRun.open(args, found)
    policy_ids = _policy_ids(args, trained)
    experiment = trained.experiment(args, play_mode=False, max_envs=_MAX_DEFAULT_ENVS)
    if not args.ignore_memory:
        check_memory(experiment, trains=False)
    if (total := experiment.env_cfg.scene.num_envs * args.episodes * len(policy_ids)) > _MAX_EPISODES:
        raise InputError(f"{total:,} episodes are over the limit of {_MAX_EPISODES:,}. Lower --episodes or --num_envs.")
    _check_tolerance(args, experiment)
    require_writable(args.output.parent if args.output else trained.path.parent / EVALUATIONS, "Pass another --output.")
    return Job(trained.path, experiment, policy_ids)


def _check_tolerance(args: argparse.Namespace, experiment: Experiment) -> None:
    """The tolerance stays fixed while a policy is scored, so only its start can be set."""
    keys, env_cfg = keys_of(args.overrides), experiment.env_cfg
    if not _has_tolerance(env_cfg):
        if args.tolerance is not None:
            raise InputError(f"{experiment.task} has no success tolerance to set. Leave --tolerance out.")
        return
    if TOLERANCE in keys:
        if args.tolerance not in (None, start := env_cfg.curriculum.initial_tolerance):
            raise InputError(f"{TOLERANCE}={start} contradicts --tolerance {args.tolerance}. Pass only one of them.")
        keys -= {TOLERANCE, "env.curriculum.final_tolerance"}  # The start may not lie below the end.
    if idle := [key for key in sorted(keys) if key.startswith("env.curriculum.")]:
        raise InputError(f"{idle[0]} has no effect, because evaluate keeps the tolerance fixed. Use --tolerance.")


def _has_tolerance(env_cfg: Any) -> bool:
    return hasattr(getattr(env_cfg, "curriculum", None), "initial_tolerance")


def _evaluate(env: Any, job: Job, args: argparse.Namespace, first_stage: Any) -> None:
    """Score the job's policies. ``first_stage`` is the state of the curriculum in the new environment."""
    from isaaclab_sapg.core.env_hooks import load_curriculum_state
    from isaaclab_sapg.training.scoring import score_episodes

    if args.video:
        from isaaclab_sapg.video.clips import filming, side_by_side

    trained, experiment, env_cfg = TrainedRun.open(args, job.path), job.experiment, job.experiment.env_cfg
    video = experiment.video_cfg(video_length=args.video_length, video_interval=0) if args.video else None
    output = args.output or _unused_name(job.path.parent / EVALUATIONS, job.path.stem)
    metric = getattr(env_cfg, "metric", "return")
    record: dict[str, Any] = {"checkpoint": str(job.path), "task": experiment.task, "metric": metric}
    record |= {"num_envs": env_cfg.scene.num_envs, "episodes": args.episodes, "seed": env_cfg.seed}
    record |= {"overrides": experiment.overrides, "added_overrides": sorted(args.overrides)}
    record |= {"stochastic": args.stochastic, "tolerance": None, "policies": {}}
    runner, task, clips = trained.runner(env, experiment), env.unwrapped, {}
    saved = trained.checkpoint["curriculum"] if trained.restores_curriculum else None

    def restarted(policy_id: int) -> Any:
        """Reset the environments, and return the policy. Each meets the same first states, and the same pushes."""
        load_curriculum_state(env, first_stage if saved is None else saved)
        if _has_tolerance(env_cfg):
            record["tolerance"] = task.curriculum.fix(args.tolerance)
        env.seed(env_cfg.seed)
        task.common_step_counter = 0
        env.reset()
        return runner.get_inference_policy(env.device, policy_id)

    for policy_id in job.policy_ids:
        if args.env_id in ("best", "worst"):
            first = score_episodes(env, restarted(policy_id), 1, args.stochastic)
            ranking = sorted(
                range(env.num_envs),
                key=lambda index: (first.get(metric, first["return"])[index], first["return"][index]),
            )
            experiment.filmed_env = ranking[-1 if args.env_id == "best" else 0]
            logger.info(
                f"Environment {experiment.filmed_env} has the {args.env_id} first episode. Running again to film it."
            )
        policy = restarted(policy_id)
        label = f"policy {policy_id}" + " (leader)" * (policy_id == 0)
        clips[label] = clip = output.with_name(f"{output.stem}_policy_{policy_id}.mp4")
        with filming(experiment.camera(env), task.step_dt, clip, video) if video else nullcontext() as after_step:
            episodes = score_episodes(env, policy, args.episodes, args.stochastic, after_step, details=True)
        details = {name: episodes.pop(name).mean().item() for name in list(episodes) if name.startswith("Episode_")}
        record.setdefault("details", {})[str(policy_id)] = details
        record["policies"][str(policy_id)] = results = {name: summarize(table) for name, table in episodes.items()}
        with explaining_write_errors(output.parent):  # After each, so that Ctrl-C keeps those that are done.
            write_atomically(output, json.dumps(record, indent=1, allow_nan=False).encode())
        print(f"{label:<18}" + "  ".join(_describe(name, results[name]) for name in sorted(results, key=metric.__ne__)))
        for title, prefix, style in (
            ("reward terms", "Episode_Reward/", ".3g"),
            ("endings", "Episode_Termination/", ".0%"),
        ):
            if parts := [
                f"{name.removeprefix(prefix)} {x:{style}}"
                for name, x in details.items()
                if name.startswith(prefix) and x
            ]:
                print(f"  {title:<16}{'  '.join(parts)}")
    if video and len(clips) > 1:
        side_by_side(clips, output.with_suffix(".mp4"))
    at = f" at a tolerance of {record['tolerance']:.3g} m" if _has_tolerance(env_cfg) else ""
    logger.info(f"Wrote the results{at} to {output}" + ", and the clips beside it" * args.video)


def summarize(table: torch.Tensor) -> dict[str, Any]:
    """Return the mean, its interval and all values of ``[N, episodes]``, with None for what is unknown.

    An environment's episodes share its object or terrain, so the independent samples are the environments' means.
    """
    from isaaclab_sapg.experiments.report.statistics import mean_estimate

    def known(value: float) -> float | None:
        return value if math.isfinite(value) else None

    mean, low, high = map(known, mean_estimate(table.mean(dim=1).tolist()))
    return {"mean": mean, "low": low, "high": high, "values": [list(map(known, row)) for row in table.tolist()]}


def _describe(name: str, result: dict[str, Any]) -> str:
    text = f"{name} unknown" if result["mean"] is None else f"{name} {result['mean']:.2f}"
    return text if result["high"] is None else f"{text} ± {result['high'] - result['mean']:.2f}"


def _policy_ids(args: argparse.Namespace, trained: TrainedRun) -> list[int]:
    try:
        chosen = range(trained.num_policies) if args.policy_id == "all" else map(int, args.policy_id.split(","))
        policy_ids = list(dict.fromkeys(chosen))
    except ValueError:
        raise InputError(
            f"--policy_id must be a number, several such as 0,2, or all, not '{args.policy_id}'."
        ) from None
    for policy_id in policy_ids:
        trained.check_policy_id(policy_id)
    if args.video and len(policy_ids) > _MAX_FILMED:
        raise InputError(f"At most {_MAX_FILMED} policies fit side by side. List some, such as --policy_id 0,1,2.")
    return policy_ids


def _unused_name(folder: Path, stem: str) -> Path:
    """An earlier evaluation of the same checkpoint may have had other settings, and stays."""
    names = (folder / f"{stem}_{index}.json" for index in itertools.count(1))
    return next(name for name in names if not name.exists())
