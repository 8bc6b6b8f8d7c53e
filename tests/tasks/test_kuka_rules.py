"""The Kuka task's rules against values worked out by hand."""

import pytest
import torch
from isaaclab_tasks.utils import resolve_task_config

from isaaclab_sapg.tasks.kuka.env_cfg import CurriculumCfg, ReorientEnvCfg
from isaaclab_sapg.tasks.kuka.objects import FAMILIES, object_pool
from isaaclab_sapg.tasks.kuka.progress import Progress, ToleranceCurriculum
from tests.support.sim import REORIENT
from tests.support.toy import ALGOS

FINGERS = [0.2, 0.2, 0.2, 0.2]


@pytest.fixture
def progress():
    return Progress(ReorientEnvCfg(), 1, 4, "cpu")


def step(progress, goal=0.5, fingers=FINGERS, rise=-0.075, joint_vel=0.0):
    """Return the terms that are not zero, and whether the step scored a success."""
    values = (torch.tensor([x]) for x in (goal, fingers, rise, [joint_vel] * 23))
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
    for _ in range(5):
        curriculum.step(torch.tensor([0.0, 5.9]))
    tolerances = [curriculum.tolerance]
    for _ in range(70):
        curriculum.step(mastered)
        tolerances.append(curriculum.tolerance)
    assert tolerances[:5] == pytest.approx([0.075, 0.0675, 0.0675, 0.0675, 0.06075])
    assert tolerances[-1] == 0.01
    assert len(set(tolerances)) == 21


@pytest.mark.parametrize("algo", ALGOS)
def test_paper_preset_has_the_papers_settings(algo):
    env, agent = resolve_task_config(REORIENT, f"rsl_rl_{algo}_cfg_entry_point", overrides=["presets=paper"])
    a = agent.algorithm
    assert (env.scene.num_envs, agent.num_steps_per_env, env.episode_length_s / env.sim.dt / env.decimation) == (
        24_576,
        16,
        600,
    )
    assert (agent.actor.rnn_type, agent.actor.rnn_hidden_dim, agent.actor.hidden_dims) == ("lstm", 768, [768, 512, 256])
    assert (a.learning_rate, a.desired_kl, a.clip_param, a.num_learning_epochs) == (1e-4, 0.016, 0.1, 2)
    assert (a.gamma, a.lam, a.value_loss_coef, a.reward_scale, a.entropy_coef) == (0.99, 0.95, 2, 0.01, 0)
    assert (a.num_policies, a.num_mini_batches, a.entropy_scale, a.bounds_loss_coef, a.coupling.beta) == {
        "ppo": (1, 4, 0, 1e-4, 0),
        "sapg": (6, 4, 0.005, 1e-4, 0),
        "epo": (64, 4, 0.005, 1e-5, 0),
        "cpo": (6, 8, 0.005, 1e-4, 0.001),
        "ecpo": (6, 8, 0.005, 1e-4, 0.001),
    }[algo]
    assert agent.experiment_name == f"reorient_{algo}"
