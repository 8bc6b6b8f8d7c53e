import numpy as np
import pytest
import torch

from isaaclab_sapg.cli.evaluate import summarize
from isaaclab_sapg.training.scoring import score_episodes
from tests.support.toy import ToyEnv, make_runner


class TimedEnv(ToyEnv):
    """Pays 1 per step. `lengths[i, k]` is the length of environment i's k-th episode."""

    def __init__(self, lengths):
        super().__init__(len(lengths))
        self.lengths, self.episode = lengths, torch.zeros(len(lengths), dtype=torch.long)

    def step(self, actions):
        self.steps += 1
        self.episode_length_buf += 1
        dones = self.episode_length_buf == self.lengths[torch.arange(self.num_envs), self.episode]
        extras = {"episode_metrics": {"index": self.episode.float()}}
        self.episode_length_buf[dones] = 0
        self.episode += dones
        return self.get_observations(), torch.ones(self.num_envs), dones.long(), extras


@pytest.fixture(scope="module")
def policy():
    return make_runner(network="lstm").get_inference_policy()


def test_short_episodes_count_no_more_than_long_ones(policy):
    lengths = torch.where(torch.rand(400, 200, generator=torch.Generator().manual_seed(0)) < 0.5, 1, 39)
    results = score_episodes(TimedEnv(lengths), policy, 3, stochastic=False)
    assert results["return"].tolist() == results["length"].tolist() == lengths[:, :3].tolist()
    assert results["index"].tolist() == [[0, 1, 2]] * 400
    summary = summarize(results["return"])
    assert summary["low"] < 20 < summary["high"]
    assert summary["high"] - summary["mean"] == pytest.approx(1.966 * 19 / np.sqrt(1200), rel=0.1)


def test_running_on_for_a_clip_changes_nothing(policy):
    env = TimedEnv(torch.arange(1, 41).view(2, 20))
    results = score_episodes(env, policy, 1, False, lambda: env.steps < 30)
    assert (env.steps, results["return"].tolist()) == (30, [[1], [21]])


def test_mean_actions_need_no_seed_and_sampled_ones_follow_it(policy):
    def returns(seed, stochastic):
        torch.manual_seed(seed)
        return score_episodes(ToyEnv(), policy, 2, stochastic)["return"].tolist()

    assert returns(0, False) == returns(1, False) != returns(0, True) == returns(0, True) != returns(1, True)


def test_one_environment_has_no_interval():
    assert summarize(torch.tensor([[1.0, 2.0]])) == {"mean": 1.5, "low": None, "high": None, "values": [[1, 2]]}
