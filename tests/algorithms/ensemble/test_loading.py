"""load() takes every file that gives the same policy, and refuses by name one that would act differently."""

import copy

import pytest
import torch
from rsl_rl.runners import OnPolicyRunner

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.core.trees import merged
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.checkpoints import read_checkpoint
from tests.support.toy import ToyEnv, make_runner, ppo_cfg

BOTH = {"obs_groups": {"actor": ["policy", "secret"], "critic": ["policy", "secret"]}}
BETA = {"class_name": "BetaDistribution", "action_range": (-1.0, 1.0)}


def build(algo, changes=None, **keys):
    base = merged(merged(ppo_cfg(), BOTH), changes or {})
    return make_runner(algo, base=base, **keys)


def actions(runner, policy_id=0):
    return runner.get_inference_policy(policy_id=policy_id)(ToyEnv(seed=3).get_observations())


def saved(runner, folder):
    runner.learn(1)
    runner.save(folder / "saved.pt")
    return folder / "saved.pt"


@pytest.mark.parametrize(
    ("writer", "reader"), [("sapg", "sapg"), ("stock", "stock"), ("stock", "sapg"), ("pbt", "pbt")]
)
@pytest.mark.parametrize("load_cfg", [None, {"actor": True}])
@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"obs_groups": {"actor": ["secret", "policy"]}}, "obs_groups.actor"),
        ({"actor": {"activation": "relu"}}, "relu"),
    ],
)
def test_a_setting_that_changes_the_actions_is_refused(writer, reader, load_cfg, changes, key, tmp_path):
    path = saved(build(writer), tmp_path)
    with pytest.raises(InputError, match=key):
        build(reader, changes).load(path, load_cfg)


def test_the_bounds_of_observations_and_of_actions_count(tmp_path):
    with pytest.raises(InputError, match=r"actor\.obs_clip=5"):
        build("sapg").load(saved(build("sapg", {"actor": {"obs_clip": 5.0}}), tmp_path))
    narrow, wide = ppo_cfg(), ppo_cfg()
    narrow["actor"]["distribution_cfg"], wide["actor"]["distribution_cfg"] = BETA, BETA | {"action_range": (-2.0, 2.0)}
    with pytest.raises(InputError, match="action_range"):
        make_runner(base=wide).load(saved(make_runner(base=narrow), tmp_path))


def test_an_export_is_compared_too(tmp_path):
    build("sapg").export_policy_to_rsl_rl(tmp_path)
    with pytest.raises(InputError, match=r"obs_groups\.actor"):
        build("stock", {"obs_groups": {"actor": ["secret", "policy"]}}).load(tmp_path / "policy_rsl_rl.pt")


def test_the_critic_and_the_first_noise_do_not_count_for_an_actor(tmp_path):
    first = build("sapg")
    path, critic = saved(first, tmp_path), {"obs_groups": {"critic": ["secret", "policy"]}}
    second = build("sapg", critic | {"actor": {"distribution_cfg": {"init_std": 0.1}}}, seed=1)
    second.load(path, {"actor": True})
    torch.testing.assert_close(actions(second), actions(first))
    with pytest.raises(InputError, match=r"obs_groups\.critic"):
        second.load(path)


@pytest.mark.parametrize("algo", ["stock", "sapg", "pbt"])
def test_a_file_with_an_actor_alone_loads(algo, tmp_path):
    student = OnPolicyRunner(ToyEnv(), merged(ppo_cfg(), copy.deepcopy(BOTH)))
    torch.save({"actor_state_dict": student.alg.actor.state_dict(), "infos": None}, path := tmp_path / "student.pt")
    runner = build(algo)
    with pytest.raises(InputError, match=r"no critic.*load_cfg"):
        runner.load(path)
    runner.load(path, {"actor": True})
    expected = student.get_inference_policy()(ToyEnv(seed=3).get_observations())
    torch.testing.assert_close(actions(runner, runner.alg.num_policies - 1), expected)
    runner.learn(1)


@pytest.mark.parametrize("writer", ["ppo", "pbt"])
@pytest.mark.parametrize("network", ["mlp", "lstm"])
@pytest.mark.parametrize("shared_trunk", [False, True])
def test_one_policy_of_ours_starts_every_policy_of_an_ensemble(writer, network, shared_trunk, tmp_path):
    keys = {"shared_trunk": shared_trunk, "value_normalization": True}
    first = make_runner(writer, network, **keys)
    second = make_runner("sapg", network, seed=1, **keys)
    second.load(saved(first, tmp_path))
    for policy_id in range(second.alg.num_policies):
        torch.testing.assert_close(actions(second, policy_id), actions(first))
    values = [runner.alg.save_as_stock(0)["critic_state_dict"] for runner in (first, second)]
    torch.testing.assert_close(*values)
    second.learn(1)
    assert second.alg.iteration == 1
    assert not torch.equal(actions(second, 0), actions(second, 1))


def test_an_ensemble_does_not_become_one_policy(tmp_path):
    with pytest.raises(InputError, match="num_policies=6"):
        make_runner("ppo").load(saved(make_runner("sapg"), tmp_path))


class CountingEnv(ToyEnv):
    common_step_counter = 0

    def step(self, actions):
        self.common_step_counter += 1
        return super().step(actions)


@pytest.mark.parametrize("runner", [EnsembleRunner, OnPolicyRunner])
def test_the_step_count_of_the_curriculum_loads_with_the_critic(runner, tmp_path):
    path = saved(make_runner(env=CountingEnv(), runner=runner, log_dir=tmp_path), tmp_path)
    for load_cfg, steps in [(None, 8), ({"actor": True, "critic": True}, 8), ({"actor": True}, 0)]:
        make_runner(env=(env := CountingEnv()), runner=runner).load(path, load_cfg)
        assert env.common_step_counter == steps


def test_a_subclass_saves_and_loads_its_own_state(tmp_path):
    class Mine(EnsembleRunner):
        note = None

        def save(self, path, infos=None):
            super().save(path, {"note": self.current_learning_iteration})
            (tmp_path / "exported").write_text(path)

        def load(self, *args, **kwargs):
            self.note = super().load(*args, **kwargs)["note"]

    base = ppo_cfg() | {"save_interval": 1, "keep_last": 2}
    make_runner(base=base, runner=Mine, log_dir=tmp_path).learn(3)
    assert (tmp_path / "exported").read_text() == str(tmp_path / "model_2.pt")
    assert sorted(path.name for path in tmp_path.glob("model_*")) == ["model_1.pt", "model_2.pt"]
    assert "resume" in read_checkpoint(tmp_path / "model_2.pt")
    resumed = make_runner(base=base, runner=Mine, log_dir=tmp_path)
    assert (resumed.resume(), resumed.note) == (3, 2)


def test_a_subclass_that_writes_its_own_file_keeps_it_as_its_past(tmp_path):
    class Mine(EnsembleRunner):
        def save(self, path, infos=None):
            torch.save(self.alg.save() | {"iter": self.current_learning_iteration, "infos": "mine"}, path)

    runner = make_runner(runner=Mine, log_dir=tmp_path)
    runner.learn(1)
    runner.learn(1)
    assert [read_checkpoint(tmp_path / f"model_{index}.pt")["infos"] for index in (0, 1)] == ["mine", "mine"]


def test_pbt_says_that_it_has_no_scouts():
    with pytest.raises(InputError, match=r"algorithm\.scouting\.strength has no effect on pbt"):
        make_runner("pbt", scouting={"strength": 0.5})


def test_pbts_critic_keeps_its_units_after_a_load_of_the_weights_alone(tmp_path):
    rounds = {"interval": 0, "warmup": 0, "grace": 0, "mutation_rate": 1.0, "mutate": ["reward_scale"]}
    first, second = (make_runner("pbt", num_policies=4, pbt=rounds, seed=seed) for seed in (0, 1))
    first.learn(6)
    assert {learner.cfg.reward_scale for learner in first.alg.learners} != {1.0}
    second.load(saved(first, tmp_path), {"actor": True, "critic": True})
    for policy_id in range(4):
        torch.testing.assert_close(*(run.alg.save_as_stock(policy_id)["critic_state_dict"] for run in (first, second)))
