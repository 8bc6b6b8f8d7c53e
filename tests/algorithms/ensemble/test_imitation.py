"""Policies start by imitating the observation group `teacher`, and then follow the reward alone."""

import pytest
import torch

from isaaclab_sapg.core.validation import InputError
from tests.support.toy import TaughtEnv, action_error, make_runner, ppo_cfg


class UnrewardedEnv(TaughtEnv):
    def reward(self, actions):
        return torch.zeros(self.num_envs)


def taught(algo="cpo", **imitation):
    base = ppo_cfg(learning_rate=0.01, schedule="fixed")
    return make_runner(algo, env=UnrewardedEnv(96), base=base, imitation=imitation)


def test_every_policy_learns_the_teachers_action_without_a_reward():
    runner, untaught = taught(weight=5.0), taught()
    for each in (runner, untaught):
        each.learn(20)
    assert max(action_error(runner.get_inference_policy(policy_id=index)) for index in range(6)) < 0.05
    assert action_error(untaught.get_inference_policy()) > 0.3


def test_the_weight_falls_along_a_parabola_and_stays_at_zero_after_a_load(tmp_path):
    runner, ratios = taught("ppo", weight=1.0, iterations=2), []
    update = runner.alg.update

    def recording():
        losses = update()
        ratios.append(losses["imitation"] / losses["teacher_error"])
        return losses

    runner.alg.update = recording
    runner.learn(4)
    assert ratios == pytest.approx([1, 0.25, 0, 0])
    runner.save(tmp_path / "saved.pt")
    later = taught("sapg", weight=1.0)
    later.load(tmp_path / "saved.pt", {"actor": True})
    assert later.alg.extensions["imitation"].share == 0


def test_a_task_without_a_teacher_is_refused():
    with pytest.raises(InputError, match="observation group 'teacher'"):
        make_runner(imitation={"weight": 1.0})
