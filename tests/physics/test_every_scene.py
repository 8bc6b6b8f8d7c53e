"""What each task's robot touches, on each backend. With --all-backends, this is the full matrix."""

import pytest

from tests.support.flailing import flail
from tests.support.resting import check_rest
from tests.support.sim import LEGGED, TASKS, simulated

pytestmark = pytest.mark.integration

SAME_SCENE_AS_ANOTHER = ("Regrasp", "TwoArm-Reorient", "TwoArm-Regrasp", "FrankaPush")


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


@pytest.mark.long
def test_both_mujocos_agree_on_a_height_field():
    check_contact_shares("Parkour", "newton_mjwarp")


def test_boxes_come_to_rest_on_mujoco_warp():
    with simulated(16, physics="newton_mjwarp") as env:
        check_rest(env)
