"""``sapg play``."""

from __future__ import annotations

import argparse
import time
from itertools import count as endless
from pathlib import Path
from typing import Any

from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.training.trained_run import TrainedRun, require_writable

from .arguments import Parser, add_simulation_flags, count


def make_parser() -> Parser:
    parser = Parser(
        "play", "Run one trained policy with its mean actions, and export it for TorchScript, ONNX and rsl_rl."
    )
    parser.add_argument(
        "--checkpoint", default="latest", help="A checkpoint file, a run folder, pretrained, or latest (default)."
    )
    parser.add_argument("--policy_id", type=int, default=0, help="Which policy to run (0, the leader).")
    parser.add_argument("--num_steps", type=count, help="Stop after this many control steps.")
    parser.add_argument("--real-time", action="store_true", help="Run no faster than real time.")
    parser.add_argument("--train_env_cfg", action="store_true", help="Skip the task's play_mode() settings.")
    add_simulation_flags(parser)
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    args = make_parser().parse(argv)
    if args.video and args.num_steps is not None:
        raise InputError("--video ends with the clip. Use --video_length in place of --num_steps.")
    return args


def run(argv: list[str]) -> None:
    args = parse(argv)
    trained = TrainedRun.open(args)
    trained.check_policy_id(args.policy_id)
    filmed = args.env_id if isinstance(args.env_id, int) else 0
    experiment = trained.experiment(args, not args.train_env_cfg, max_envs=filmed + 1 if args.video else None)

    from isaaclab_sapg.config.memory import check_memory

    path = trained.path
    suffix = f"_{args.policy_id}" if args.policy_id else ""
    video = None
    if args.video:
        name = f"clip_{path.stem}" + (f"_policy{suffix}" if suffix else "") + (f"_env_{filmed}" if filmed else "")
        video = experiment.video_cfg(video_length=args.video_length, video_interval=0)
        video.output_dir, video.output_filename_prefix = str(path.parent / "videos" / "play"), name
    if not args.ignore_memory:
        check_memory(experiment, video, trains=False)
    if video:
        require_writable(Path(video.output_dir), "Copy the run to a folder of yours.")

    with experiment.simulate(args, video) as env:
        runner = trained.runner(env, experiment)
        _export(runner, path.parent / "exported", f"policy{suffix}", args.policy_id)
        policy = runner.get_inference_policy(env.device, args.policy_id)
        logger.info(f"Playing policy {args.policy_id} of {path}. Ctrl-C stops.")
        _play(env, policy, video.step_offset + video.video_length if video else args.num_steps, args.real_time)
        if video and not env.unwrapped.video_recorders[-1].clips:
            raise InputError(f"The clip could not be written to {video.output_dir}. The cause is logged above.")


def _export(runner: Any, folder: Path, stem: str, policy_id: int) -> None:
    writers = {f"{stem}.pt": runner.export_policy_to_jit, f"{stem}.onnx": runner.export_policy_to_onnx}
    if runner.alg.save_as_stock(policy_id) is not None:
        writers[f"{stem}_rsl_rl.pt"] = runner.export_policy_to_rsl_rl
    try:
        for name, write in writers.items():
            write(str(folder), name, policy_id=policy_id)
    except OSError as error:
        logger.warning(f"Not exported, because {folder} cannot be written: {error.strerror}.")
    else:
        logger.info(f"Exported {', '.join(writers)} to {folder}")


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
