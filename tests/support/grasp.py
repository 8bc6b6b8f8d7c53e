"""A scripted pinch grasp of a 5 cm cube in the middle of the table, played through the policy's own actions."""

from functools import cache

import numpy as np
import torch
from scipy.optimize import least_squares

from isaaclab_sapg.assets.kinematics import link_poses
from isaaclab_sapg.assets.kuka_allegro import KUKA_ALLEGRO

CUBE = np.array([0.0, 0.0, 0.555])
BASE = np.array([0.0, 0.8, 0.0])
LOWER, UPPER = np.array([joint.limits for joint in KUKA_ALLEGRO.movable_joints]).T
_SEED = np.array([-1.571, 1.571, 0, 1.376, 0, 1.485, 2.358, *[0, 0.8, 0.6, 0.3] * 2, 0, 0, 0, 0, 1.3, 0.3, 0.3, 0.5])
# The centre of each pad, and where it goes: the side of the cube, and the place along that side.
_PADS = (("index", 0.025, -1, 0.014), ("middle", 0.025, -1, -0.014), ("thumb", 0.04, 1, 0.0))


def _solve(start, free, half_gap, height):
    """Return joint angles that hold the pads `half_gap` to either side of a point `height` above the cube."""

    def residuals(values):
        q = start.copy()
        q[free] = values
        poses, errors = link_poses(KUKA_ALLEGRO, q), []
        for finger, reach, side, along in _PADS:
            position, rotation = poses[f"{finger}_link_3"]
            errors.append(BASE + position + rotation.apply((reach, 0, 0)) - CUBE - (along, side * half_gap, height))
        palm_down = poses["palm_link"][1].apply((0, 0, 1)) - (0, 0, -1)
        return np.concatenate((*errors, 0.02 * palm_down, 0.003 * (q - start)))

    q = start.copy()
    q[free] = least_squares(residuals, start[free], bounds=(LOWER[free], UPPER[free]), max_nfev=25).x
    return q


@cache
def waypoints():
    """Return the joint targets to pass through, each with the steps to get there and the steps to wait."""
    touching = _solve(_SEED, slice(None), 0.037, 0.0)
    opened = _solve(touching, slice(7, None), 0.07, 0.0)
    closed = _solve(touching, slice(7, None), 0.015, 0.0)
    above = _solve(opened, slice(7), 0.07, 0.12)
    lifted = _solve(closed, slice(7), 0.015, 0.27)
    return (above, 40, 30), (opened, 60, 50), (closed, 20, 15), (lifted, 70, 20)


def grasp_actions(env, hold=0):
    """Yield one action per step, the same for every environment. The last pose is kept for `hold` more steps."""
    lower, upper = (torch.tensor(x, dtype=torch.float32, device=env.device) for x in (LOWER, UPPER))
    for target, moving, waiting in (*waypoints(), (waypoints()[-1][0], 1, hold)):
        start, end = env.joint_targets[:, 0].clone(), torch.tensor(target).to(lower)
        for step in range(1, moving + waiting + 1):
            wanted = start.lerp(end, 0.5 - 0.5 * np.cos(np.pi * min(step / moving, 1)))
            actions = 2 * (wanted - lower) / (upper - lower) - 1
            wanted[:, :4] -= 0.3 * env.robot.data.joint_vel.torch[:, :4]  # The heavy joints ring unless damped.
            actions[:, :7] = (wanted - env.joint_targets[:, 0])[:, :7] * 6
            yield actions
