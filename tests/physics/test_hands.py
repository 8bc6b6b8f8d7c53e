"""The Allegro hand's joints, on its own and on the Kuka."""

import numpy as np
import pytest
import torch
from isaaclab.utils.math import scale_transform

from tests.support.sim import place_object, place_robot, read, simulated

pytestmark = [pytest.mark.integration, pytest.mark.backends("physx")]

FLEXORS = [f"{finger}_joint_{i}" for finger in ("index", "middle", "ring", "thumb") for i in (1, 2, 3)]


def drive(env, targets, seconds):
    """Start at the default pose, away from the object, and return the joints' positions after a step to `targets`."""
    place_robot(env, env.robot.data.default_joint_pos.torch)
    actions = scale_transform(targets, *env.robot.data.joint_pos_limits.torch.unbind(-1))
    actions[:, :-16] = 0  # An arm's actions are speeds.
    for _ in range(round(seconds / env.step_dt)):
        place_object(env, (0.2, -0.15, 0.6))
        assert not env.step(actions)[2].any()
    return read(env.robot.data.joint_pos)


@pytest.mark.parametrize("task", ["AllegroHand", "Reorient"])
def test_the_thumb_swings_to_the_front(task, physics):
    with simulated(1, task=task, physics=physics) as env:
        targets, thumb = env.robot.data.default_joint_pos.torch.clone(), env.robot.joint_names.index("thumb_joint_0")
        targets[:, thumb] = 1.57
        assert drive(env, targets, 1.0)[0, thumb] == pytest.approx(1.57, abs=0.03)


def test_the_kukas_fingers_are_as_quick_as_the_originals(physics):
    """With the original gains, PhysX moves them by 0.2 to 0.4 rad in the first 67 ms of a step of 1 rad."""
    with simulated(len(FLEXORS), physics=physics) as env:
        each = np.arange(len(FLEXORS)), [env.robot.joint_names.index(name) for name in FLEXORS]
        targets = env.robot.data.default_joint_pos.torch.clone()
        targets[each] = 1.0
        moved = drive(env, targets, 4 / 60)[each]
        assert moved.min() >= 0.2
        assert moved.max() <= 0.42
        if physics == "physx":
            gains = torch.stack((env.robot.data.joint_stiffness.torch, env.robot.data.joint_damping.torch), dim=-1)
            assert gains[0, 7:].tolist() == [[40, 5]] * 16


def test_the_kukas_fingers_stop_at_each_other(physics):
    with simulated(1, physics=physics) as env:
        targets = env.robot.data.default_joint_pos.torch.clone()
        index, middle = (env.robot.joint_names.index(f"{finger}_joint_0") for finger in ("index", "middle"))
        targets[:, [index + 1, middle + 1]] = 1.2
        gaps = []
        for sign in (1, -1):
            targets[:, index], targets[:, middle] = 0.55 * sign, -0.55 * sign
            pose = drive(env, targets, 0.7)[0]
            gaps.append(abs(pose[index] - pose[middle]))
        assert max(gaps) > 1.0, "apart, they reach their targets"
        assert min(gaps) < 0.6, "towards each other, they cannot cross"
