"""Refuses, before the simulator starts, a run that cannot fit into memory.

The estimates are meant to be too low, so that nothing that fits is refused. A run that passes may still run out.
"""

from __future__ import annotations

import math
import resource
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import torch
from isaaclab.envs.utils.video_recorder_cfg import VideoRecorderCfg
from isaaclab_newton.physics import MJWarpSolverCfg

from isaaclab_sapg.algorithms.convert import learner_class
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.tasks.common.env_cfg import TaskEnvCfg
from isaaclab_sapg.video.cfg import VideoCameraCfg

from .experiment import Experiment

_WARP_ROW_BYTES, _NATIVE_ROW_BYTES = 450, 600
"""For each of ``njmax``. Our tasks have 470 to 840 on MuJoCo Warp, and over a third more on ``mujoco_cpu``."""
_PROCESS_BYTES = 1.3e9
"""The host's memory for the libraries and a small scene."""


def simulation_bytes(env_cfg: Any) -> int:
    """Return what our tasks' MuJoCo solvers need at least. Of other tasks and solvers, the config does not tell."""
    solver = getattr(env_cfg.sim.physics, "solver_cfg", None)
    if not isinstance(env_cfg, TaskEnvCfg) or not isinstance(solver, MJWarpSolverCfg):
        return 0
    row_bytes = _NATIVE_ROW_BYTES if solver.use_mujoco_cpu else _WARP_ROW_BYTES
    return env_cfg.scene.num_envs * (solver.njmax or 0) * row_bytes


def learner_bytes(env_cfg: Any, cfg: dict[str, Any], trains: bool = True) -> int:
    spaces = (getattr(env_cfg, name, None) for name in ("observation_space", "action_space"))
    num_obs, num_actions = (size if isinstance(size, int) else 1 for size in spaces)
    return learner_class(cfg).memory_bytes(cfg, env_cfg.scene.num_envs, num_obs, num_actions, trains)


def capacity(device: str) -> int:
    """Return the GPU's memory, or the least of the host's, this process's limits and those of its control groups."""
    if device != "cpu":
        return torch.cuda.get_device_properties(device).total_memory
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits += group_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
    return min([psutil.virtual_memory().total, *(limit for limit in limits if limit > 0)])


def group_limits(membership: Path, mount: Path) -> list[int]:
    """Return the memory limits of the control groups that ``membership`` lists, and of their parents."""
    limits, lines = [], membership.read_text().splitlines() if membership.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # Versions 1 and 2.
        for level in (Path(group), *Path(group).parents):
            with suppress(OSError, ValueError):  # No such controller, or "max".
                limits.append(int(Path(f"{mount}/{controllers}{level}", name).read_text()))
    return limits


def check_memory(experiment: Experiment, video: VideoRecorderCfg | None = None, trains: bool = True) -> None:
    """Raise :class:`InputError`, with the size that might fit, if the run or one of its clips cannot."""
    env_cfg, cfg = experiment.env_cfg, experiment.train_cfg
    if video is not None:
        _check_clip(video, getattr(env_cfg, "video_camera", None) or VideoCameraCfg())
    parts = ((env_cfg.sim.device, simulation_bytes(env_cfg)), (cfg["device"], learner_bytes(env_cfg, cfg, trains)))
    for device in dict(parts):
        scaling = sum(size for place, size in parts if place == device)
        fixed = _PROCESS_BYTES if device == "cpu" else 0
        if fixed + scaling > (limit := capacity(device)):
            num_envs = env_cfg.scene.num_envs
            preset = " leave presets=paper out," if device == "cpu" and "presets=paper" in experiment.overrides else ""
            raise InputError(
                f"{num_envs:,} environments need at least {(fixed + scaling) / 1e9:,.1f} GB, and {device} has"
                f" {limit / 1e9:,.1f} GB for this process. Lower --num_envs to under"
                f" {max(num_envs * (limit - fixed) / scaling, 1):,.0f},{preset} or insist with --ignore_memory."
            )


def _check_clip(video: VideoRecorderCfg, camera: VideoCameraCfg) -> None:
    """Isaac Lab's recorder holds a clip's frames in memory until the clip ends."""
    size, limit = video.video_length // video.frame_stride * 3 * math.prod(camera.resolution), capacity("cpu")
    if size > limit:
        raise InputError(
            f"A clip of {video.video_length:,} steps needs {size / 1e9:,.1f} GB, and this process has"
            f" {limit / 1e9:,.1f} GB. Lower --video_length or env.video_camera.resolution."
        )
