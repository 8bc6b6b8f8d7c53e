"""What must be physically true of every task. With --all-backends, this is the full matrix."""

import numpy as np
import pytest
import torch
from isaaclab.utils.math import scale_transform

from tests.support.clearance import Clearance
from tests.support.flailing import flail
from tests.support.sim import LEGGED, TASKS, read, simulated

pytestmark = pytest.mark.integration

SAME_SCENE_AS_ANOTHER = ("Regrasp", "TwoArm-Reorient", "TwoArm-Regrasp", "FrankaPush")


@pytest.mark.parametrize("task", TASKS)
def test_every_joint_has_room_to_reach_both_limits(task):
    with simulated(1, task=task, physics="mujoco_cpu") as env:
        robot, rng = Clearance(env), np.random.default_rng(0)
        default = read(env.robot.data.default_joint_pos)[0].clip(robot.lower, robot.upper)
        anywhere = rng.uniform(robot.lower, robot.upper, (100, len(default)))
        poses = default + np.linspace(0, 1, 100)[:, None] * (anywhere - default)
        assert not robot.overlaps(default)
        for joint, name in enumerate(env.robot.joint_names):
            assert any(robot.can_sweep(joint, pose) for pose in poses), name


def hold_still(env):
    """Return the actions that keep the robots in their default poses."""
    if not hasattr(env, "_lower"):  # The Franka's actions are displacements.
        return torch.zeros_like(env.actions)
    actions = scale_transform(env.robot.data.default_joint_pos.torch, *env.robot.data.joint_pos_limits.torch.unbind(-1))
    if hasattr(env, "_motors"):
        return actions[:, env._motors]
    actions[:, :7] *= env.cfg.arm_speed is None
    return actions.repeat(1, len(env.robots))


def check_rest(task, physics):
    with simulated(16, task=task, physics=physics) as env:
        if hasattr(env.cfg, "random_force"):
            env.cfg.random_force.scale = 0.0
        for _ in range(100):
            env.step(hold_still(env))
        stayed = env.episode_length_buf == 100
        assert stayed.sum() >= 8
        for body in env.scene.rigid_objects.values():
            spins = read(body.data.root_com_ang_vel_w.torch[stayed].norm(dim=1))
            assert np.quantile(spins, 0.75) < 0.1


@pytest.mark.parametrize("task", [task for task in TASKS if task not in LEGGED])
def test_every_free_object_comes_to_rest(task, physics):
    check_rest(task, physics)


def test_boxes_come_to_rest_on_mujoco_warp():
    check_rest("Reorient", "newton_mjwarp")


@pytest.mark.parametrize("task", LEGGED)
def test_no_foot_goes_underground(task, physics):
    """A hard landing takes a foot's middle below the surface for a step, on PhysX too."""
    assert (flail(task, physics).foot_heights < 0).mean() < 0.015


def check_contact_shares(task, physics):
    ours, theirs = (flail(task, name).contact_shares for name in ("mujoco_cpu", physics))
    for kind in ours:
        assert abs(ours[kind] - theirs[kind]) < 0.06 + 0.25 * min(ours[kind], theirs[kind]), kind


@pytest.mark.backends("physx")
@pytest.mark.parametrize("task", TASKS)
def test_backends_agree_on_what_the_robot_touches(task, physics, request):
    if physics == "mujoco_cpu":
        pytest.skip("the others are compared with it")
    if task in SAME_SCENE_AS_ANOTHER and not request.config.getoption("--all-backends"):
        pytest.skip("another task has the same robot and surroundings")
    check_contact_shares(task, physics)


def test_both_mujocos_agree_on_a_height_field():
    check_contact_shares("Parkour", "newton_mjwarp")
