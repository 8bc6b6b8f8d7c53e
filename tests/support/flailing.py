"""What a robot touches, and how deep its feet go, under Gaussian actions."""

import re
from collections import defaultdict
from functools import cache
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
import torch
from isaaclab.sensors import ContactSensorCfg

from isaaclab_sapg.tasks.common.helpers import attached_points
from tests.support.sim import read, simulated

_SIDES = r"^(FR|FL|RR|RL|LF|RF|LH|RH|left|right|index|middle|ring)_|(?<=robot0_)(ff|mf|rf|lf)"


class Flailing(NamedTuple):
    contact_shares: dict[str, float]
    """For each kind of link, such as a calf, the share of steps in which one touches something."""
    foot_heights: np.ndarray
    """Of the middle of each foot's lowest collider above the ground, in every step [m]."""


def _sense_every_link(cfg):
    cfg.scene.robot.spawn.activate_contact_sensors = True
    cfg.scene.touch = ContactSensorCfg(prim_path="{ENV_REGEX_NS}/Robot/.*")


def _foot_heights(env):
    for link in resolve_name(f"isaaclab_sapg.assets.{env.cfg.scene.robot.spawn.description}").links:
        if link.name.lower().endswith("foot"):
            pose = env.robot.data.body_link_pose_w.torch[:, env.robot.body_names.index(link.name), None]
            middles = pose.new_tensor(np.array([shape.pose()[0] for shape in link.colliders]))
            points = attached_points(pose, middles.expand(env.num_envs, -1, -1))
            yield (points[..., 2] - (env.course.height_at(points[..., :2]) if hasattr(env, "course") else 0)).amin(1)


@cache
def flail(task, physics, num_envs=32, steps=100):
    with simulated(num_envs, task=task, physics=physics, edit=_sense_every_link) as env:
        rng, touches, heights = torch.Generator().manual_seed(0), [], []
        for _ in range(steps):
            _, _, terminated, timed_out, _ = env.step(torch.randn(env.actions.shape, generator=rng).to(env.device))
            going = ~(terminated | timed_out)
            touches.append(read(env.scene["touch"].data.net_forces_w.torch[going].norm(dim=-1) > 0.1))
            heights += [read(height[going]) for height in _foot_heights(env)]
        assert not any(env.fault_counts.values())
        by_kind = defaultdict(list)
        for name, share in zip(env.scene["touch"].body_names, np.concatenate(touches).mean(axis=0), strict=True):
            by_kind[re.sub(_SIDES, "", name)].append(share)
        return Flailing({kind: np.mean(shares) for kind, shares in by_kind.items()}, np.concatenate([[], *heights]))
