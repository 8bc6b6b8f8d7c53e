"""The Kuka task's rules against values worked out by hand."""

import pytest
import torch

from isaaclab_sapg.tasks.kuka.env_cfg import ReorientEnvCfg, TwoArmReorientEnvCfg
from isaaclab_sapg.tasks.kuka.objects import FAMILIES, object_pool
from isaaclab_sapg.tasks.kuka.progress import Progress, ToleranceCurriculum
from isaaclab_sapg.tasks.kuka.rules_cfg import CurriculumCfg

FINGERS = [0.2, 0.2, 0.2, 0.2]


@pytest.fixture
def progress():
    return Progress(ReorientEnvCfg(), 1, 4, "cpu")


def step(progress, goal=0.5, fingers=FINGERS, rise=-0.075, joint_vel=0.0):
    """Return the terms that are not zero, and whether the step scored a success."""
    values = (torch.tensor([x]) for x in (goal, fingers, rise, [[joint_vel] * 23]))
    terms, succeeded = progress.step(*values, tolerance=0.04)
    return {name: term.item() for name, term in terms.items() if term.item()}, succeeded.item()


def observed(progress, goal=9.0, fingers=(8.0,) * 4):
    return progress.observe(torch.tensor([goal]), torch.tensor([fingers]))[0].tolist()


def test_pool():
    assert {name: len(shapes) for name, shapes in FAMILIES.items()} == {
        "cube": 1,
        "small": 654,
        "big": 248,
        "sticks": 45,
    }
    pool = object_pool(FAMILIES)
    assert pool == object_pool(FAMILIES)
    assert len(pool) == 948
    assert {(1, 1, 1), (0.5, 0.75, 3), (3.5, 2, 2), (0.75, 6, 1)} <= set(pool)
    assert not {(1, 3, 3.5), (0.5, 0.5, 0.5), (0.5, 2, 6)} & set(pool)
    assert 0.2 < sum(x * y * z > 2.5 for x, y, z in pool[:100]) / 100 < 0.4, "the families must be mixed"


def test_reach_pays_only_for_new_records(progress):
    assert step(progress)[0] == {}
    assert step(progress, fingers=[0.15, 0.19, 0.3, 0.2])[0] == pytest.approx({"reach": 50 * 0.06})
    assert step(progress, fingers=[0.16, 0.19, 0.21, 0.2])[0] == {}


def test_lift_then_progress(progress):
    assert step(progress, goal=0.5, rise=0.02)[0] == pytest.approx({"lift": 20 * 0.07})
    assert step(progress, goal=0.4, rise=0.099)[0] == pytest.approx({"lift": 20 * 0.149})
    assert step(progress, 0.39, [0.1] * 4, 0.101)[0] == pytest.approx({"lift_bonus": 300, "progress": 2}, rel=1e-5)
    assert step(progress, 0.45, [0.05] * 4, 0.2)[0] == {}
    assert step(progress, 0.3, rise=0.0)[0] == pytest.approx({"progress": 18}, rel=1e-5)


def test_motion_costs(progress):
    assert step(progress, joint_vel=-2.0)[0] == pytest.approx({"arm_motion": -0.042, "hand_motion": -0.0096})


def test_success_needs_no_lift_and_clears_the_goal_record(progress):
    assert step(progress, goal=0.0601) == ({}, False)
    assert step(progress, goal=0.0599) == ({"goal": 1000}, True)
    assert progress.successes.item() == 1
    assert step(progress, goal=0.7, rise=0.2)[0] == {"lift_bonus": 300}
    assert step(progress, goal=0.6, rise=0.2)[0] == pytest.approx({"progress": 20}, rel=1e-5)


def test_steps_near_the_goal_need_not_be_consecutive(progress):
    progress.cfg.goal.steps_per_success = 2
    results = [step(progress, goal) for goal in (0.01, 0.5, 0.01, 0.01)]
    assert results == [({"goal": 500}, False), ({}, False), ({"goal": 500}, True), ({"goal": 500}, False)]


def test_records_are_observed_as_they_were_before_the_step(progress):
    assert observed(progress) == [9, 8, 8, 8, 8, 0]
    step(progress, 0.5)
    step(progress, 0.25, [0.125] * 4, rise=0.2)
    assert observed(progress) == pytest.approx([0.5, *FINGERS, 0])
    step(progress, 0.01)
    assert observed(progress) == [9, 0.125, 0.125, 0.125, 0.125, 1]
    progress.reset(torch.tensor([0]))
    assert observed(progress) == [9, 8, 8, 8, 8, 0]
    assert progress.successes.item() == 0


def test_curriculum():
    curriculum, mastered = ToleranceCurriculum(CurriculumCfg(interval=3)), torch.tensor([0.0, 6.0])
    assert [curriculum.step(torch.tensor([0.0, 5.9])) for _ in range(5)] == [None, None, False, False, False]
    tolerances = [curriculum.tolerance]
    for _ in range(70):
        if curriculum.step(mastered):
            curriculum.tighten()
        tolerances.append(curriculum.tolerance)
    assert tolerances[:5] == pytest.approx([0.075, 0.0675, 0.0675, 0.0675, 0.06075])
    assert tolerances[-1] == 0.01
    assert len(set(tolerances)) == 21


def test_two_arms_keep_reaching_after_the_lift_and_move_for_free():
    progress = Progress(TwoArmReorientEnvCfg(), 1, 8, "cpu")
    assert step(progress, fingers=[0.5] * 8, rise=0.2)[0] == {"lift_bonus": 300}
    assert step(progress, fingers=[0.4] * 8, rise=0.2, joint_vel=3.0)[0] == pytest.approx({"reach": 50 * 0.8})


def test_an_object_put_back_earns_the_reach_and_lift_rewards_again(progress):
    step(progress, fingers=[0.05] * 4, rise=0.2)
    progress.forget_grasp(torch.tensor([0]))
    assert step(progress)[0] == {}
    assert progress.has_lifted.item()
    assert step(progress, fingers=[0.1] * 4)[0] == pytest.approx({"reach": 50 * 0.4})
    assert step(progress, rise=0.2)[0] == {"lift_bonus": 300}
    progress.reset(torch.tensor([0]))
    assert not progress.has_lifted.item()
