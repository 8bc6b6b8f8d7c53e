"""Whatever stock rsl_rl trains, an ensemble trains."""

import pytest
import torch
from rsl_rl.models import MLPModel
from rsl_rl.runners import OnPolicyRunner

from tests.support.logs import logged
from tests.support.toy import EVERYTHING, collect, make_runner, minibatches, plain, ppo_cfg
from tests.support.variants import VARIANTS, CameraEnv, variant_cfg


def error(policy):
    env = CameraEnv(64, seed=99)
    return 1 - env.reward(policy(env.get_observations())).mean().item()


@pytest.mark.parametrize("name", VARIANTS)
def test_the_leader_learns(name):
    base = variant_cfg(name, num_learning_epochs=4, learning_rate=5e-3, gamma=0.3, desired_kl=0.03)
    runner = make_runner("cpo", env=CameraEnv(96), base=base)
    policy = runner.get_inference_policy()  # It follows the training.
    assert error(policy) > 0.5
    runner.learn(14)
    policy.reset()
    assert error(policy) < 0.2


@pytest.mark.parametrize("name", VARIANTS)
def test_every_policy_folds_into_the_one_that_acts_and_everything_is_saved(name, tmp_path):
    def build(seed):
        return make_runner("ecpo", env=CameraEnv(), base=variant_cfg(name), seed=seed, log_dir=tmp_path, **EVERYTHING)

    first = build(0)
    first.learn(2)
    runner = build(1)
    assert runner.resume() == 2
    assert plain(runner.alg.save()) == plain(first.alg.save())
    assert runner.alg.evolution.generation == 1

    obs, ids = runner.env.get_observations(), runner.alg.policy_ids
    runner.alg.act(obs)
    means, stds = runner.alg.actor.model.output_mean, runner.alg.actor.model.output_std
    for policy_id in range(6):
        policy, own = runner.get_inference_policy(policy_id=policy_id), ids == policy_id
        torch.testing.assert_close(policy(obs)[own], means[own])
        policy.reset()
        policy(obs, stochastic_output=True)
        torch.testing.assert_close(policy.output_std[own], stds[own])
        assert not torch.allclose(policy.output_mean[~own], means[~own], atol=1e-5)


def test_images_are_gathered_for_one_pass_and_never_kept():
    runner = make_runner("cpo", env=CameraEnv(), base=variant_cfg("cnn"), shared_trunk=True)
    collect(runner)
    before = minibatches(runner.alg)[0].obs["camera"]
    runner.alg.storage.observations["camera"] += 1
    assert torch.equal(minibatches(runner.alg)[0].obs["camera"], before + 1)


def test_infinite_depth_is_a_reading_that_the_users_model_may_handle():
    class FarEnv(CameraEnv):
        def get_observations(self):
            return super().get_observations().set("depth", torch.full((24, 1, 2, 2), torch.inf))

    class Depth(MLPModel):
        def get_latent(self, obs, *_):
            return super().get_latent(obs) * obs["depth"].tanh()[:, 0, 0, :1]  # A group that obs_groups leaves out.

    runner = make_runner(env=FarEnv(), base=ppo_cfg(model={"class_name": Depth}))
    runner.learn(1)
    assert runner.alg.storage.observations["depth"].isinf().all()


def test_the_latent_enters_the_layer_that_the_user_names():
    cfg = variant_cfg("user_model")
    cfg["actor"]["latent_layer"] = "body.0"
    alg = make_runner(base=cfg, latent_dim=5).alg
    widths = [
        (model.gate.weight.shape[1], model.body[0].weight.shape[1]) for model in (alg.actor.model, alg.critic.model)
    ]
    assert widths == [(3, 8), (8, 3)]


@pytest.mark.parametrize(
    ("name", "actor", "keys", "message"),
    [
        ("user_model", {}, {"shared_trunk": True}, "forward of its own. Turn shared_trunk off"),
        ("user_model", {"latent_layer": "gait"}, {}, "Did you mean 'gate'"),
        ("user_rnn", {"latent_layer": "encoder"}, {}, "reads the latent in its RNN"),
        ("user_rnn", {}, {"symmetry_cfg": variant_cfg("symmetry")["algorithm"]["symmetry_cfg"]}, "not recurrent"),
        ("beta", {}, {"share_cnn_encoders": True}, "needs an actor that has CNNs"),
        ("beta", {}, {"shared_modules": ["mlp"]}, "differ in shape"),
        ("cnn", {"cnn_cfg": None}, {}, "actor, a CNNModel, cannot be built"),
    ],
)
def test_what_cannot_work_is_refused_by_name(name, actor, keys, message):
    cfg = variant_cfg(name)
    cfg["actor"] |= actor
    with pytest.raises(ValueError, match=message):
        make_runner(env=CameraEnv(), base=cfg, **keys)


def test_curiosity_reaches_borrowed_rows_but_not_the_reported_return():
    algs = []
    for weight in (0.0, 2.0):
        cfg = variant_cfg("rnd")
        cfg["algorithm"]["rnd_cfg"] |= {"weight": weight, "weight_schedule": None}
        runner = make_runner("cpo", base=cfg, reward_scale=0.1)
        collect(runner)
        runner.alg.update()
        algs.append(runner.alg)
    rows, bonus = algs[1].rows, torch.stack(algs[1].extensions["rnd"].rewards)
    gap = rows.targets.returns - algs[0].rows.targets.returns
    assert bonus.min() > 0
    torch.testing.assert_close(gap[:, 24:], 0.1 * bonus[:, rows.envs[24:]])
    assert algs[0].report.per_policy == algs[1].report.per_policy


@pytest.mark.parametrize("options", [{}, {"runner": OnPolicyRunner}])
def test_curiosity_is_logged_under_rsl_rls_tags(options, tmp_path):
    runner = make_runner(base=variant_cfg("rnd"), log_dir=tmp_path, **options)
    runner.learn(1)
    runner.logger.writer.flush()
    # The weight times the control step, 4 of 36 steps along its way to 0.05.
    assert logged(tmp_path, "Rnd/weight") == [(0, pytest.approx(0.2 - 0.15 * 4 / 36))]
    assert logged(tmp_path, "Rnd/mean_intrinsic_reward")[0][1] > 0
