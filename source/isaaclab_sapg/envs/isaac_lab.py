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
from isaaclab_rl.entrypoints.common import close_env, create_isaaclab_env, scoped_torch_backend_flags
from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper

from isaaclab_sapg.config.experiment import Experiment
from isaaclab_sapg.config.warp_limits import check_warp_limits
from isaaclab_sapg.core.allocation import explain_simulator_out_of_memory
from isaaclab_sapg.core.distributed import world_size
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import RUN_ERRORS, InputError
from isaaclab_sapg.physics.physx import prepare_physx
from isaaclab_sapg.runs.credentials import without_credentials
from isaaclab_sapg.video.cfg import MIRROR_RECORDER_CFG, MIRROR_SOURCE

_FRONTEND = argparse.Namespace(frontend="torch")


def check_can_launch(experiment: Experiment, args: argparse.Namespace) -> None:
    """Check what is left to check before the simulator starts."""
    check_warp_limits(experiment.env_cfg)
    try:
        validate_launch(experiment.env_cfg, _launcher_args(experiment, args))
    except ValueError as error:
        raise InputError(str(error)) from error
    prepare_physx(experiment.env_cfg.sim.physics)


def fits_task(checkpoint: dict[str, Any], experiment: Experiment) -> bool:
    """Whether the checkpoint has the task's sizes. Other tasks than ours reveal theirs only once they run."""
    cfg, sizes = experiment.env_cfg, (checkpoint["num_observations"], checkpoint["num_actions"])
    return not experiment.is_built_in or None in sizes or sizes == (cfg.observation_space, cfg.action_space)


def check_task_fits(checkpoint: dict[str, Any], experiment: Experiment) -> None:
    if not fits_task(checkpoint, experiment):
        raise InputError(
            f"The checkpoint is for {checkpoint['num_observations']} observations and {checkpoint['num_actions']}"
            f" actions, and {experiment.task} has {experiment.env_cfg.observation_space} and"
            f" {experiment.env_cfg.action_space}. Pass the --task and presets that it was trained on."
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
        logger.info(experiment.notice)
    logger.info("Starting the simulator. The first start on a machine compiles kernels for a few minutes.")
    fast_math = scoped_torch_backend_flags(
        cuda_matmul_allow_tf32=True, cudnn_allow_tf32=True, cudnn_deterministic=False, cudnn_benchmark=False
    )
    with fast_math, launch_simulation(env_cfg, _launcher_args(experiment, args)):
        env: Any = None
        try:
            with explain_simulator_out_of_memory(), _explaining_remote_assets(experiment.task):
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
