"""Refuses, before the simulator starts, a run that cannot fit into memory.

The estimates are meant to be too low, so that nothing that fits is refused. A run that passes may still run out.
"""

from __future__ import annotations

from typing import Any

from isaaclab_sapg.core.allocation import capacity
from isaaclab_sapg.core.validation import InputError

from .experiment import Experiment

_PROCESS_BYTES = 1.3e9
"""The host's memory for the libraries and a small scene."""


def learner_bytes(experiment: Experiment, num_envs: int, trains: bool = True) -> int:
    return experiment.learner.memory_bytes(experiment.train_cfg, num_envs, *(experiment.sizes() or (1, 1)), trains)


def check_memory(experiment: Experiment, video: Any = None, trains: bool = True) -> None:
    """Raise :class:`InputError`, with the size that might fit, if the run or one of its clips cannot."""
    env_cfg, cfg, num_envs = experiment.env_cfg, experiment.train_cfg, experiment.env_cfg.scene.num_envs
    if video is not None and (size := experiment.clip_bytes(video)) > (limit := capacity("cpu")):
        raise InputError(
            f"A clip of {video.video_length:,} steps needs {size / 1e9:,.1f} GB, and this process has"
            f" {limit / 1e9:,.1f} GB. Lower --video_length or env.video_camera.resolution."
        )
    if (size := learner_bytes(experiment, 1, trains)) > (limit := capacity(cfg["device"])):
        sizes = f"It needs {size / 1e9:,.1f} GB, and {cfg['device']} has {limit / 1e9:,.1f} GB for this process."
        raise InputError(f"{experiment.learner.memory_advice} {sizes}")
    parts = (
        (env_cfg.sim.device, experiment.simulation_bytes()),
        (cfg["device"], learner_bytes(experiment, num_envs, trains)),
    )
    for device in dict(parts):
        scaling = sum(size for place, size in parts if place == device)
        fixed = _PROCESS_BYTES if device == "cpu" else 0
        if fixed + scaling > (limit := capacity(device)):
            preset = " leave presets=paper out," if device == "cpu" and "presets=paper" in experiment.overrides else ""
            raise InputError(
                f"{num_envs:,} environments need at least {(fixed + scaling) / 1e9:,.1f} GB, and {device} has"
                f" {limit / 1e9:,.1f} GB for this process. Lower --num_envs to under"
                f" {max(num_envs * (limit - fixed) / scaling, 1):,.0f},{preset} or insist with --ignore_memory."
            )
