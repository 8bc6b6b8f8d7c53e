import pytest
import torch
from rsl_rl.runners import OnPolicyRunner

from isaaclab_sapg import EnsembleRunner
from tests.support.toy import ToyEnv, make_runner, ppo_cfg, weights


class BrokenEnv(ToyEnv):
    def __init__(self, where, value, step):
        super().__init__()
        self.where, self.value, self.broken_step = where, value, step

    def step(self, actions):
        assert actions.isfinite().all()
        obs, rewards, dones, extras = super().step(actions)
        if self.steps == self.broken_step:
            obs = obs.clone()
            (rewards if self.where == "reward" else obs[self.where])[17] = self.value
        return obs, rewards, dones, extras


@pytest.mark.parametrize("runner_class", [EnsembleRunner, OnPolicyRunner])
@pytest.mark.parametrize("step", [11, 16])
@pytest.mark.parametrize(
    ("where", "value"), [("policy", torch.nan), ("secret", -torch.inf), ("policy", 1e30), ("reward", torch.inf)]
)
def test_training_stops_and_names_the_culprit(where, value, step, runner_class):
    env = BrokenEnv(where, value, step)
    runner = make_runner(env=env, base=ppo_cfg("gru", privileged=True), runner=runner_class, value_normalization=True)
    runner.learn(1)
    before = weights(runner)
    with pytest.raises(ValueError, match=f"Environment 17 .*{where}"):
        runner.learn(1)
    torch.testing.assert_close(weights(runner), before, atol=0, rtol=0)


def test_a_group_that_no_model_reads_may_hold_anything():
    runner = make_runner(env=BrokenEnv("secret", torch.nan, 3))
    runner.learn(1)
    assert all(value.isfinite().all() for value in weights(runner).values())


def test_an_update_that_blows_up_is_not_saved(tmp_path):
    runner = make_runner(log_dir=tmp_path, reward_scale=1e30)
    with pytest.raises(ValueError, match="weights NaN or infinite"):
        runner.learn(1)
    assert not list(tmp_path.glob("*.pt"))


def test_an_environment_may_reuse_its_observation_buffer():
    class ReusingEnv(ToyEnv):
        def step(self, actions):
            old = self.state
            _, *rest = super().step(actions)
            self.state = old.copy_(self.state)
            return self.get_observations(), *rest

    results = []
    for env in (ToyEnv(), ReusingEnv()):
        runner = make_runner(env=env)
        runner.learn(1)
        results.append(weights(runner))
    torch.testing.assert_close(*results, atol=0, rtol=0)


def test_too_few_environments_are_refused_only_for_training():
    runner = make_runner(env=ToyEnv(5))
    assert runner.get_inference_policy(policy_id=5)(runner.env.get_observations()).shape == (5, 2)
    with pytest.raises(ValueError, match="6 policies cannot train in 5 environments"):
        runner.learn(1)
    with pytest.raises(ValueError, match="cannot fill 8 minibatches"):
        make_runner(network="gru", env=ToyEnv(6), num_mini_batches=8).learn(1)
