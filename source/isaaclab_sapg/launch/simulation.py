"""Starts the simulator and builds an experiment's environment."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from isaaclab.app import launch_simulation, validate_launch
from isaaclab.envs.utils.video_recorder_cfg import VideoRecorderCfg
from isaaclab.utils import replace
from isaaclab.utils.seed import configure_seed
from isaaclab_rl.entrypoints.common import (
    close_env,
    create_isaaclab_env,
    request_determinism,
    resolve_seed,
    scoped_torch_backend_flags,
)
from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper

from isaaclab_sapg.allocation import naming_the_simulators_remedy
from isaaclab_sapg.distributed import world_size
from isaaclab_sapg.physics.physx import prepare_physx
from isaaclab_sapg.runs.credentials import without_credentials
from isaaclab_sapg.validation import RUN_ERRORS, InputError, check_range
from isaaclab_sapg.video.cfg import MIRROR_RECORDER_CFG, MIRROR_SOURCE

from .experiment import Experiment
from .idle_settings import check_flags_agree
from .warp_limits import check_warp_limits

_FRONTEND = argparse.Namespace(frontend="torch")


def apply_simulation_flags(experiment: Experiment, args: argparse.Namespace) -> None:
    """Write the shared flags into the configs, and check what is left to check before the simulator starts."""
    env_cfg, train_cfg = experiment.env_cfg, experiment.train_cfg
    check_flags_agree(args)
    if args.num_envs is not None:
        env_cfg.scene.num_envs = args.num_envs
    seed = resolve_seed(train_cfg["seed"] if args.seed is None else args.seed)
    check_range("The seed", seed, least=0, most=2**32 - 1)
    env_cfg.seed = train_cfg["seed"] = seed
    request_determinism(args, env_cfg)
    check_warp_limits(env_cfg)
    for flag in ("video_length", "video_interval"):
        if getattr(args, flag, None) is not None and not args.video:
            raise InputError(f"--{flag} has no effect without --video. Add --video.")
    try:
        validate_launch(env_cfg, _launcher_args(experiment, args))
    except ValueError as error:
        raise InputError(str(error)) from error
    prepare_physx(env_cfg.sim.physics)


def check_task_fits(checkpoint: dict[str, Any], experiment: Experiment) -> None:
    """Refuse another task's checkpoint early. Other tasks than ours reveal their sizes only once they run."""
    cfg, sizes = experiment.env_cfg, (checkpoint["num_observations"], checkpoint["num_actions"])
    if experiment.is_built_in and None not in sizes and sizes != (cfg.observation_space, cfg.action_space):
        raise InputError(
            f"The checkpoint is for {sizes[0]} observations and {sizes[1]} actions, and {experiment.task} has"
            f" {cfg.observation_space} and {cfg.action_space}. Pass the --task and presets that it was trained on."
        )


def recorder_cfg(env_cfg: Any, **changes: Any) -> VideoRecorderCfg:
    """Return the settings for clips: the task's, or the defaults, with the ``changes`` that are set."""
    declared = next((cfg for cfg in env_cfg.video_recorders if cfg.source == MIRROR_SOURCE), MIRROR_RECORDER_CFG)
    cfg = replace(declared, **{key: value for key, value in changes.items() if value is not None})
    cfg.frame_stride = min(cfg.frame_stride, cfg.video_length)
    if 0 < cfg.video_interval < cfg.video_length:
        raise InputError(f"--video_interval must be at least the clip's length, {cfg.video_length}.")
    return cfg


@contextmanager
def simulate(
    experiment: Experiment, args: argparse.Namespace, video: VideoRecorderCfg | None
) -> Iterator[RslRlVecEnvWrapper]:
    """Yield the running environment, filmed if ``video`` is given."""
    env_cfg, failure = experiment.env_cfg, None
    if experiment.notice:
        print(f"[INFO] {experiment.notice}", flush=True)
    print("[INFO] Starting the simulator. The first start on a machine compiles kernels for a few minutes.", flush=True)
    fast_math = scoped_torch_backend_flags(
        cuda_matmul_allow_tf32=True, cudnn_allow_tf32=True, cudnn_deterministic=False, cudnn_benchmark=False
    )
    with fast_math, launch_simulation(env_cfg, _launcher_args(experiment, args)):
        env: Any = None
        try:
            with naming_the_simulators_remedy(), _explaining_remote_assets(experiment.task):
                env = create_isaaclab_env(experiment.task, env_cfg, _FRONTEND, convert_marl_to_single_agent=True)
                if video is not None:
                    _add_recorder(env.unwrapped, video)
                wrapped = RslRlVecEnvWrapper(env, clip_actions=experiment.train_cfg["clip_actions"])
                if args.deterministic:
                    configure_seed(env_cfg.seed, torch_deterministic=True)
                yield wrapped
        except (InputError, *RUN_ERRORS, SystemExit, KeyboardInterrupt) as error:
            failure = error  # Isaac Lab would print a traceback for an exception that passes through it.
        finally:
            if env is not None:
                close_env(env)
    if failure is not None:
        raise failure


@contextmanager
def _explaining_remote_assets(task: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, RuntimeError, ValueError) as error:
        address = re.search(r"(?:https?|omniverse)://[^\s'\"]+", str(error))
        if address is None or not re.search(r"\.(usd[acz]?|pt|mdl|hdr|urdf)\b", address[0]):
            raise
        raise InputError(
            f"{task} needs {without_credentials(address[0].rstrip('.'))}, which cannot be fetched. Isaac Lab's own"
            " tasks download their assets: connect this machine, or override the asset's usd_path with a local copy."
            " The Isaac-SAPG tasks need no network."
        ) from error


def _add_recorder(task: Any, video: VideoRecorderCfg) -> None:
    # Imported late, like the environment itself: with Isaac Sim, USD must not load before the app.
    from isaaclab_sapg.video.recorder import MirrorRecorder

    task.video_recorders.append(MirrorRecorder(video, task, getattr(task.cfg, "video_camera", None)))


def _launcher_args(experiment: Experiment, args: argparse.Namespace) -> dict[str, Any]:
    device = experiment.env_cfg.sim.device
    flags = {"visualizer": args.visualizer, "deterministic": args.deterministic}
    return {"device": device, "distributed": world_size() > 1 and device != "cpu", **flags}
