"""``sapg play``."""

from __future__ import annotations

import argparse
import time
from itertools import count as endless
from pathlib import Path
from typing import Any

from isaaclab_sapg.analysis.description import MANIFEST, Origin, read_origin
from isaaclab_sapg.ensemble.recipes import DEFAULT_ALGORITHM
from isaaclab_sapg.validation import InputError, check_range

from .arguments import Parser, add_simulation_flags, count
from .runs import find_checkpoint, open_checkpoint


def parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser("play", "Run one trained policy with its mean actions, and export it to TorchScript and ONNX.")
    parser.add_argument("--checkpoint", default="latest", help="A checkpoint file, a run folder, or latest (default).")
    parser.add_argument("--policy_id", type=int, default=0, help="Which policy to run (0, the leader).")
    parser.add_argument("--num_steps", type=count, help="Stop after this many control steps.")
    parser.add_argument("--real-time", action="store_true", help="Run no faster than real time.")
    parser.add_argument("--train_env_cfg", action="store_true", help="Skip the task's play_mode() settings.")
    add_simulation_flags(parser)
    args = parser.parse(argv)
    if args.video and args.num_steps is not None:
        raise InputError("--video ends with the clip. Use --video_length in place of --num_steps.")
    for override in args.overrides:
        if override.startswith("agent."):
            raise InputError(f"{override} cannot apply: the checkpoint defines the agent. Override only env.* keys.")
    return args


def run(argv: list[str]) -> None:
    args = parse(argv)
    path, checkpoint = open_checkpoint(find_checkpoint(args.checkpoint, args.task))
    saved = checkpoint["ensemble_cfg"]
    check_range("--policy_id", args.policy_id, least=0, most=saved["algorithm"]["num_policies"] - 1)
    origin = _origin(path.parent, args.task)

    # These imports take seconds, which --help and a mistyped flag should not wait for.
    from isaaclab_sapg.ensemble.runner import EnsembleRunner

    from .experiment import load_experiment, register_tasks
    from .simulation import apply_simulation_flags, check_task_fits, recorder_cfg, simulate

    register_tasks(args.external_callback or origin.external_callback)
    overrides = _combine(origin.overrides, args.overrides)
    experiment = load_experiment(origin.task, origin.algo, origin.agent, overrides, args.device, not args.train_env_cfg)
    experiment.notice = None  # The network comes from the checkpoint, whatever the preset.
    if args.video and not any(override.startswith("env.scene.num_envs=") for override in args.overrides):
        experiment.env_cfg.scene.num_envs = 1  # Only environment 0 is filmed.
    apply_simulation_flags(experiment, args)
    check_task_fits(checkpoint, experiment)
    suffix = f"_{args.policy_id}" if args.policy_id else ""
    video = None
    if args.video:
        name = f"clip_{path.stem}" + (f"_policy{suffix}" if suffix else "")
        video = recorder_cfg(experiment.env_cfg, video_length=args.video_length, video_interval=0)
        video.output_dir, video.output_filename_prefix = str(path.parent / "videos" / "play"), name
        _require_writable(Path(video.output_dir))

    with simulate(experiment, args, video) as env:
        runner = EnsembleRunner(env, experiment.train_cfg | saved, device=experiment.train_cfg["device"])
        runner.load(str(path))
        _export(runner, path.parent / "exported", f"policy{suffix}", args.policy_id)
        policy = runner.get_inference_policy(env.device, args.policy_id)
        print(f"[INFO] Playing policy {args.policy_id} of {path}. Ctrl-C stops.", flush=True)
        _play(env, policy, video.step_offset + video.video_length if video else args.num_steps, args.real_time)
        if video and not env.unwrapped.video_recorders[-1].clips:
            raise InputError(f"The clip could not be written to {video.output_dir}. The cause is logged above.")


def _origin(run: Path, task: str | None) -> Origin:
    origin = read_origin(run)
    if origin is not None and task in (None, origin.task):
        return origin
    if task is None:
        raise InputError(f"{run} has no {MANIFEST} to name the checkpoint's task. Pass --task.")
    return Origin(task, DEFAULT_ALGORITHM, None, [], None)


def _combine(recorded: list[str], given: list[str]) -> list[str]:
    """Return the run's overrides of the environment, less those of its size and machine, and then the given ones."""
    replaced = {override.partition("=")[0] for override in given} | {"env.scene.num_envs", "env.sim.device"}
    kept = [override for override in recorded if override.partition("=")[0] not in replaced]
    return [*(o for o in kept if not o.startswith("agent.") or o.startswith("agent.clip_actions=")), *given]


def _require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write videos to {folder}: {error.strerror}. Copy the run to a folder of yours."
        ) from error


def _export(runner: Any, folder: Path, stem: str, policy_id: int) -> None:
    try:
        runner.export_policy_to_jit(str(folder), f"{stem}.pt", policy_id=policy_id)
        runner.export_policy_to_onnx(str(folder), f"{stem}.onnx", policy_id=policy_id)
    except OSError as error:
        print(f"[WARNING] Not exported, because {folder} cannot be written: {error.strerror}.")
    else:
        print(f"[INFO] Exported {folder / stem}.pt and {stem}.onnx")


def _play(env: Any, policy: Any, num_steps: int | None, real_time: bool) -> None:
    import torch

    obs = env.get_observations()
    with torch.inference_mode():
        for _ in endless() if num_steps is None else range(num_steps):
            deadline = time.monotonic() + env.unwrapped.step_dt
            obs, _, dones, _ = env.step(policy(obs))
            policy.reset(dones)
            if real_time:
                time.sleep(max(deadline - time.monotonic(), 0))
