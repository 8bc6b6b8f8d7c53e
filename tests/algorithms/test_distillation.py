"""A student of a run, under the runner."""

import random
import shutil

import numpy as np
import pytest
import torch

from isaaclab_sapg import EnsembleRunner, to_ensemble
from isaaclab_sapg.core.validation import InputError
from tests.support.learners import off_policy_runner
from tests.support.toy import ToyEnv, WindowEnv, make_runner, plain, ppo_cfg


def student(teacher, network="mlp", env=None, log_dir=None, seed=0, **keys):
    torch.manual_seed(seed)
    cfg = to_ensemble(ppo_cfg(network) | {"clip_actions": 1.0}, "distill", teacher=str(teacher), **keys)
    cfg |= {"obs_groups": {"actor": ["secret", "policy"]}, "save_interval": 3}
    return EnsembleRunner(env or ToyEnv(), cfg, log_dir and str(log_dir))


@pytest.mark.parametrize(("algo", "network"), [("sapg", "mlp"), ("pbt", "mlp"), ("cem_rl", "gru")])
def test_the_student_comes_to_act_as_the_chosen_policy(algo, network, tmp_path):
    teacher = off_policy_runner(algo, log_dir=tmp_path) if algo == "cem_rl" else make_runner(algo, log_dir=tmp_path)
    teacher.learn(2)
    runner = student(tmp_path, network, teacher_policy_id=2, learning_rate=5e-3)
    obs = ToyEnv(seed=5).get_observations()
    wanted = teacher.get_inference_policy(policy_id=2)(obs).clamp(-1, 1)

    def error():
        policy = runner.get_inference_policy()
        policy.reset()
        with torch.no_grad():
            return (policy(obs) - wanted).square().mean().item(), policy.reset()

    before, _ = error()
    runner.learn(25)
    assert error()[0] < before / 5
    torch.testing.assert_close(runner.alg.teacher(obs), wanted)


def test_a_recurrent_teacher_keeps_its_memory_through_an_update(tmp_path):
    make_runner("sapg", "lstm", log_dir=tmp_path).learn(1)
    runner = student(tmp_path, env=ToyEnv(length=100, fall_rate=0.0))
    runner.learn(1)
    assert runner.alg.teacher.policy.get_hidden_state()[0].abs().min() > 0


def test_a_killed_run_ends_as_an_unbroken_one_even_without_its_teacher(tmp_path):
    make_runner("sapg", "lstm", log_dir=tmp_path / "teacher").learn(1)

    def train(name, seed, crash_at=None):
        random.seed(seed)
        np.random.seed(seed)
        runner = student(tmp_path / "teacher", "gru", WindowEnv(crash_at), tmp_path / name, seed)
        runner.learn(8 - runner.resume())
        return plain(runner.alg.save())

    whole = train("whole", 0)
    with pytest.raises(ZeroDivisionError):
        train("broken", 0, crash_at=5 * 8 + 3)
    shutil.rmtree(tmp_path / "teacher")
    assert train("broken", 77) == whole


def test_it_needs_a_teacher():
    with pytest.raises(InputError, match="needs a teacher"):
        EnsembleRunner(ToyEnv(), to_ensemble(ppo_cfg(), "distill")).learn(1)
