import resource

import pytest
import torch
from rsl_rl.runners import OnPolicyRunner

from isaaclab_sapg import EnsembleRunner
from tests.support.toy import EVERYTHING, ToyEnv, make_runner, plain, ppo_cfg, weights


class CurriculumEnv(ToyEnv):
    level = 0

    def curriculum_state(self):
        return {"level": self.level}

    def load_curriculum_state(self, state):
        self.level = state["level"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    runner = make_runner("ecpo", "lstm", CurriculumEnv(), log_dir=folder, **EVERYTHING)
    runner.env.level = 4
    runner.learn(5)
    return runner, folder / "model_4.pt"


@pytest.mark.parametrize("runner_class", [EnsembleRunner, OnPolicyRunner])
@pytest.mark.parametrize("num_envs", [1, 7, 50])
def test_everything_comes_back_and_plays_in_any_number_of_environments(trained, num_envs, runner_class):
    source, path = trained
    runner = make_runner("ecpo", "lstm", CurriculumEnv(num_envs), seed=5, runner=runner_class, **EVERYTHING)
    runner.load(str(path))
    saved = source.alg.save()
    assert saved["evolution_state_dict"]["lineage"]
    assert any(saved["evolution_state_dict"]["totals"][1])
    assert saved["discriminator_state_dict"]["optimizer"]["state"]
    assert plain(runner.alg.save()) == plain(saved)
    assert runner.env.level == 4
    obs = runner.env.get_observations()
    assert torch.equal(runner.get_inference_policy()(obs), source.get_inference_policy()(obs))


def test_has_rsl_rls_keys_and_loads_without_running_code(trained):
    keys = {"actor_state_dict", "critic_state_dict", "optimizer_state_dict", "iter", "infos", "format_version"}
    assert keys <= torch.load(trained[1], weights_only=True).keys()


def test_training_goes_on_with_the_next_iteration_and_a_live_learning_rate(trained, tmp_path):
    runner = make_runner("ecpo", "lstm", log_dir=tmp_path, desired_kl=1e-9, **EVERYTHING)
    runner.load(trained[1])
    runner.learn(1)
    assert [path.name for path in tmp_path.glob("model_*.pt")] == ["model_5.pt"]
    assert runner.alg.optimizer.param_groups[0]["lr"] == runner.alg.learning_rate < trained[0].alg.learning_rate


def test_load_cfg_selects_the_parts(trained):
    runner = make_runner("ecpo", "lstm", CurriculumEnv(), seed=5, **EVERYTHING)
    before = weights(runner)
    runner.load(trained[1], {"actor": True})
    assert torch.equal(runner.alg.actor.latents, trained[0].alg.actor.latents)
    assert torch.equal(runner.alg.critic.latents, before["critic.latents"])
    assert (runner.alg.iteration, runner.env.level) == (0, 0)
    for load_cfg, level in (({"critic": True, "curriculum": False}, 0), ({"curriculum": True}, 4)):
        runner.load(trained[1], load_cfg)
        assert runner.env.level == level


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"num_policies": 8}, "num_policies=6, not 8"),
        ({"value_normalization": False}, "value_normalization=True"),
        ({"base": ppo_cfg("lstm", privileged=True)}, r"obs_groups\.critic"),
        ({"discriminator": {"reward_scale": 0.01, "hidden_dims": [9]}}, "discriminator"),
    ],
)
def test_another_network_is_refused_before_anything_changes(trained, keys, message):
    runner = make_runner("ecpo", "lstm", seed=5, **EVERYTHING | keys)
    before = weights(runner)
    with pytest.raises(ValueError, match=message):
        runner.load(trained[1])
    torch.testing.assert_close(weights(runner), before, atol=0, rtol=0)


def test_other_files_are_refused_by_cause(trained, tmp_path):
    torch.save({"student_state_dict": {}}, tmp_path / "student.pt")
    (tmp_path / "cut.pt").write_bytes(trained[1].read_bytes()[:5000])
    torch.save(torch.zeros(3), tmp_path / "tensor.pt")
    torch.save({"code": ToyEnv}, tmp_path / "code.pt")
    torch.save(torch.load(trained[1]) | {"format_version": 99}, tmp_path / "future.pt")
    causes = {
        "student": "the PPO of rsl_rl 5",
        "cut": "damaged",
        "tensor": "not written by",
        "code": "holds Python objects",
    }
    for name, cause in (causes | {"future": "Upgrade", "missing": "There is no"}).items():
        with pytest.raises(ValueError, match=cause):
            make_runner().load(tmp_path / f"{name}.pt")


def test_a_save_that_fails_halfway_through_the_file_keeps_the_old_one(tmp_path):
    runner, path = make_runner(), tmp_path / "model_0.pt"
    runner.save(path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    runner.learn(1)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            runner.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
