import json

import numpy as np
import pytest
import torch
from rsl_rl.runners import OnPolicyRunner
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray
from torch.distributions import Normal, kl_divergence

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.algorithms.learner import Episodes
from isaaclab_sapg.training.console import Console
from isaaclab_sapg.training.logger import heat_map
from tests.support.reference import Snapshot
from tests.support.toy import ToyEnv, collect, make_runner, ppo_cfg

QUICK = {"warmup": 0, "interval": 1, "min_episodes": 1, "spread": 0.0}


class ScoredEnv(ToyEnv):
    """Pays 1 per step, reports a metric, and keeps one log dict for ever, as many Isaac Lab tasks do."""

    def reward(self, actions):
        self.extras["episode_metrics"] = {"goals": torch.arange(self.num_envs) * 1.0}
        self.extras.setdefault("log", {})["Task/own"] = 3.0
        return torch.ones(self.num_envs)


def events(folder):
    return EventAccumulator(str(folder), size_guidance={"tensors": 0}).Reload()


@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_ratios_and_divergences_equal_the_reference(network):
    runner = make_runner(network=network, env=ToyEnv(8), num_policies=4)  # So small that the samples are everything.
    with torch.no_grad():
        runner.alg.actor.latents *= 5
        runner.alg.actor.stds.uniform_(-0.6, 0)
    old = Snapshot(runner.alg, collect(runner))
    runner.alg.update()
    owners, report = runner.alg.policy_ids.numpy(), runner.alg.report

    w = np.exp([old.window(env, 0)[1] - old.window(env, owner)[1] for env, owner in enumerate(owners)])
    assert report.scalars["Ensemble/ratio_deviation"] == pytest.approx(abs(1 - w[owners != 0]).mean(), rel=1e-4)
    assert report.scalars["Ensemble/ess"] == pytest.approx(w.sum() ** 2 / (w.size * (w**2).sum()), rel=1e-4)
    policies = [
        Normal(torch.tensor(np.array([old.window(env, i)[0] for env in range(8)])), torch.tensor(old.std[i]))
        for i in range(4)
    ]
    expected = [[kl_divergence(p, q).sum(-1).mean() for q in policies] for p in policies]
    np.testing.assert_allclose(report.kl_matrix, expected, atol=1e-5)


def test_results_count_each_environment_once_and_skip_partial_episodes():
    episodes = Episodes(torch.tensor([0, 0, 1, 2]), 3)
    episodes.restart(torch.tensor([False, False, True, False]), is_whole=torch.tensor(False))
    for dones in ([1, 0, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0], [1, 1, 0, 0]):
        episodes.record(torch.tensor([1.0, 2.0, 3.0, 4.0]), torch.tensor(dones).bool(), {})
    np.testing.assert_equal(episodes.policy_means()[0]["return"].numpy(), [(1 + 8) / 2, np.nan, np.nan])


@pytest.mark.parametrize("runner_class", [EnsembleRunner, OnPolicyRunner])
def test_tags_reach_tensorboard_in_their_own_iteration(runner_class, tmp_path):
    keys = {"discriminator": {"reward_scale": 1.0}, "evolution": QUICK, "reward_scale": 0.01}
    runner = make_runner("ecpo", env=ScoredEnv(fall_rate=0), log_dir=tmp_path, runner=runner_class, **keys)
    runner.learn(3, init_at_random_ep_len=True)
    runner.logger.writer.flush()
    log = events(tmp_path)

    def curve(tag):
        return [event.value for event in log.Scalars(tag)]

    assert curve("Ensemble/env_steps") == [192, 384, 576]
    assert set(curve("Ensemble/leader_return")) == {5}
    assert curve("Ensemble/leader_goals")[-1] == (runner.alg.policy_ids == 0).nonzero().float().mean()
    assert curve("Task/own") == [3, 3, 3]
    for name in ("ess", "ratio_deviation", "generation", "discriminator_loss", "discriminator_accuracy"):
        assert len(curve(f"Ensemble/{name}")) == 3


def test_128_policies_stay_readable(tmp_path, capsys):
    runner = make_runner("epo", env=ToyEnv(256), log_dir=tmp_path, num_policies=128, evolution=QUICK)
    runner.learn(2)
    log, birth = events(tmp_path), runner.alg.evolution.lineage[0]
    tags = log.Tags()["scalars"]
    assert sum(tag.startswith("Policies_return/") for tag in tags) == 128
    assert sum(not tag.startswith("Policies_") for tag in tags) < 35
    assert make_ndarray(log.Tensors("Ensemble/kl_matrix")[0].tensor_proto).shape == (128, 128)
    assert log.Tags()["images"] == ["Ensemble/kl_heat_map"]
    text = log.Tensors("Evolution/lineage/text_summary")[0].tensor_proto.string_val[0].decode()
    assert text == f"Generation 1: a child of {birth.parent_a} and {birth.parent_b} replaced {birth.child}."
    line = capsys.readouterr().out.splitlines()[-1]
    assert line.startswith("iteration 2/2 | 4,096 steps")
    leader, *followers = runner.alg.report.per_policy["return"]
    assert line.split(" | ")[3:] == [
        "0:00:00 left",
        f"leader: return {leader:.2f}",
        f"followers: return {min(followers):.2f} to {max(followers):.2f}",
        f"ess {log.Scalars('Ensemble/ess')[-1].value:.2f}",
        f"length {log.Scalars('Train/mean_episode_length')[-1].value:.0f}",
        f"noise {log.Scalars('Policy/mean_std')[-1].value:.2f}",
    ]


def test_the_time_left_leaves_out_the_warm_up():
    console = Console("line", 1)
    assert [console.seconds_left(seconds, 10) for seconds in (40, 1, 20, 1, 1)] == [None, 10, 10, 10, 10]


def test_rsl_rls_table_is_shown_on_request(tmp_path, capsys):
    make_runner(base=ppo_cfg() | {"console": "table"}, log_dir=tmp_path).learn(1)
    output = capsys.readouterr().out
    assert "Mean surrogate loss:" in output
    assert "ETA" not in output
    with pytest.raises(ValueError, match="Did you mean 'table'"):
        make_runner(base=ppo_cfg() | {"console": "tabel"})


def test_heat_map_marks_each_followers_nearest_policy():
    picture = heat_map(torch.tensor([[0.0, 1, 2], [3, 0, 1], [1, 4, 0]]))
    centers = picture[42::85, 42::85]
    assert (centers == 255).all(-1).nonzero().tolist() == [[1, 2], [2, 0]]
    assert centers[2, 1].tolist() == [250, 220, 40]


@pytest.mark.integration
def test_weights_and_biases_gets_the_diagnostics(tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    for key, value in {"WANDB_MODE": "offline", "WANDB_DIR": tmp_path, "WANDB_ERROR_REPORTING": "false"}.items():
        monkeypatch.setenv(key, str(value))
    runner = make_runner("epo", log_dir=tmp_path, evolution=QUICK)
    runner.cfg["logger"] = {"class_name": "WandbLogWriter", "project_name": "test"}
    runner.learn(2)
    wandb.teardown()
    (record,) = tmp_path.rglob("*.wandb")
    for tag in ("Ensemble/leader_return", "Ensemble/ess", "Policies_return/005", "Ensemble/kl_heat_map"):
        assert tag.encode() in record.read_bytes()
    tables = [json.loads(path.read_text()) for path in tmp_path.rglob("lineage*.table.json")]
    assert max((table["data"] for table in tables), key=len) == [list(birth) for birth in runner.alg.evolution.lineage]
