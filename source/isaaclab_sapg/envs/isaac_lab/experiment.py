"""An experiment on a task of Isaac Lab: its last checks, and the start of the simulator."""

from __future__ import annotations

import argparse
import gc
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from isaaclab.app import launch_simulation, validate_launch
from isaaclab.envs.utils.video_recorder_cfg import VideoRecorderCfg
from isaaclab.utils import to_dict, validate
from isaaclab.utils.seed import configure_seed
from isaaclab_newton.physics import MJWarpSolverCfg
from isaaclab_rl.entrypoints.common import (
    close_env,
    create_isaaclab_env,
    request_determinism,
    scoped_torch_backend_flags,
)
from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper

from isaaclab_sapg.config.experiment import Experiment
from isaaclab_sapg.core.allocation import explain_simulator_out_of_memory
from isaaclab_sapg.core.devices import check_device
from isaaclab_sapg.core.distributed import world_size
from isaaclab_sapg.core.env_hooks import STUDENT
from isaaclab_sapg.core.log import logger
from isaaclab_sapg.core.validation import RUN_ERRORS, InputError, check_range
from isaaclab_sapg.physics.physx import prepare_physx
from isaaclab_sapg.runs.credentials import without_credentials
from isaaclab_sapg.tasks.common.env_cfg import TaskEnvCfg
from isaaclab_sapg.video.cfg import MIRROR_RECORDER_CFG, MIRROR_SOURCE, VideoCameraCfg

from .backends import check_native_mujoco
from .warp_limits import check_warp_limits

_FRONTEND = argparse.Namespace(frontend="torch")
_WARP_ROW_BYTES, _NATIVE_ROW_BYTES = 450, 600
"""For each of ``njmax``. Our tasks have 470 to 840 on MuJoCo Warp, and over a third more on ``mujoco_cpu``."""


class IsaacLabExperiment(Experiment):
    def env_dict(self) -> dict[str, Any]:
        return to_dict(self.env_cfg)

    def check_env(self) -> None:
        check_env(self.env_cfg)

    def prepare(self, args: argparse.Namespace) -> None:
        if hasattr(self.env_cfg, "student_observations"):
            self.env_cfg.student_observations |= any(
                STUDENT in names for names in self.train_cfg["obs_groups"].values()
            )
        request_determinism(args, self.env_cfg)
        check_warp_limits(self.env_cfg)
        try:
            validate_launch(self.env_cfg, self._launcher_args(args))
        except ValueError as error:
            raise InputError(str(error)) from error
        prepare_physx(self.env_cfg.sim.physics)

    def sizes(self) -> tuple[int, int] | None:
        return (self.env_cfg.observation_space, self.env_cfg.action_space) if is_built_in(self.task) else None

    def simulation_bytes(self) -> int:
        """Return what our tasks' MuJoCo solvers need at least. Of other tasks and solvers, the config does not tell."""
        solver = getattr(self.env_cfg.sim.physics, "solver_cfg", None)
        if not isinstance(self.env_cfg, TaskEnvCfg) or not isinstance(solver, MJWarpSolverCfg):
            return 0
        row_bytes = _NATIVE_ROW_BYTES if solver.use_mujoco_cpu else _WARP_ROW_BYTES
        return self.env_cfg.scene.num_envs * (solver.njmax or 0) * row_bytes

    def clip_bytes(self, video: VideoRecorderCfg) -> int:
        """Isaac Lab's recorder holds a clip's frames in memory until the clip ends."""
        camera = getattr(self.env_cfg, "video_camera", None) or VideoCameraCfg()
        return video.video_length // video.frame_stride * 3 * math.prod(camera.resolution)

    @contextmanager
    def simulate(self, args: argparse.Namespace, video: VideoRecorderCfg | None = None) -> Iterator[RslRlVecEnvWrapper]:
        env_cfg, failure = self.env_cfg, None
        if self.notice:
            logger.info(self.notice)
        logger.info("Starting the simulator. The first start on a machine compiles kernels for a few minutes.")
        fast_math = scoped_torch_backend_flags(
            cuda_matmul_allow_tf32=True, cudnn_allow_tf32=True, cudnn_deterministic=False, cudnn_benchmark=False
        )
        with fast_math, launch_simulation(env_cfg, self._launcher_args(args)):
            env: Any = None
            try:
                with explain_simulator_out_of_memory(), _explaining_remote_assets(self.task):
                    import_environment(self.task)
                    env = create_isaaclab_env(self.task, env_cfg, _FRONTEND, convert_marl_to_single_agent=True)
                    if video is not None:
                        self._add_recorder(env.unwrapped, video)
                    wrapped = RslRlVecEnvWrapper(env, clip_actions=self.train_cfg["clip_actions"])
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

    def camera(self, env: Any) -> Callable[[], Any]:
        # Imported late, like the environment itself: with Isaac Sim, USD must not load before the app.
        from isaaclab_sapg.video.mirror import Mirror

        return Mirror(env.unwrapped, getattr(self.env_cfg, "video_camera", None), self.filmed_env).render

    def _add_recorder(self, task: Any, video: VideoRecorderCfg) -> None:
        from isaaclab_sapg.video.recorder import MirrorRecorder

        task.video_recorders.append(
            MirrorRecorder(video, task, getattr(task.cfg, "video_camera", None), self.filmed_env)
        )

    def _video_defaults(self) -> VideoRecorderCfg:
        return next((cfg for cfg in self.env_cfg.video_recorders if cfg.source == MIRROR_SOURCE), MIRROR_RECORDER_CFG)

    def _launcher_args(self, args: argparse.Namespace) -> dict[str, Any]:
        device = self.env_cfg.sim.device
        flags = {"visualizer": args.visualizer, "deterministic": args.deterministic}
        return {"device": device, "distributed": world_size() > 1 and device != "cpu", **flags}


def check_env(env_cfg: Any) -> None:
    check_device(env_cfg.sim.device)
    check_range("env.scene.num_envs", env_cfg.scene.num_envs, least=1)
    check_range("env.decimation", env_cfg.decimation, least=1)
    check_range("env.sim.dt", env_cfg.sim.dt, above=0)
    check_range("env.episode_length_s", env_cfg.episode_length_s, above=0)
    with as_input_error():
        validate(env_cfg)
    check_native_mujoco(env_cfg)


def import_environment(task: str) -> None:
    """Import the task's class, and hide the libraries' objects from the garbage collector.

    There are about a million, and they stay to the end. Isaac Lab collects several times as it closes, and Python
    again as it exits. Each time would walk them all. The environment is made later, so its memory is still freed.
    """
    if isinstance(entry_point := gym.spec(task).entry_point, str):
        load_env_creator(entry_point)
    _freeze_once()


_freeze_once = cache(gc.freeze)


def is_built_in(task: str) -> bool:
    """Whether the environment is one of this package's classes. A subclass may observe anything."""
    return str(gym.spec(task).entry_point).startswith("isaaclab_sapg.")


@contextmanager
def as_input_error() -> Iterator[None]:
    """Isaac Lab reports a bad config with these two exceptions."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise InputError(str(error).strip()) from error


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
