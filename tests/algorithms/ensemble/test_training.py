"""Properties of whole iterations."""

import pytest
import torch
from rsl_rl.runners import OnPolicyRunner
from torch.distributions import Normal, kl_divergence

from isaaclab_sapg.algorithms.ensemble.extension import Extension
from isaaclab_sapg.algorithms.ensemble.sapg import sapg_loss
from isaaclab_sapg.algorithms.learner import assign_envs
from tests.support.toy import ALGOS, NETWORKS, ToyEnv, action_error, collect, make_runner, minibatches, ppo_cfg, weights

QUICK_EVOLUTION = {"warmup": 0, "interval": 3, "min_episodes": 1, "spread": 0.0}


def everything_on(algo):
    keys = {"evolution": QUICK_EVOLUTION} if algo in ("epo", "ecpo") else {}
    return keys | ({"discriminator": {"reward_scale": 0.01, "hidden_dims": [8]}} if "cpo" in algo else {})


@pytest.mark.parametrize("algo", ALGOS)
def test_learns_under_the_stock_runner(algo):
    base = ppo_cfg(num_learning_epochs=4, learning_rate=5e-3, gamma=0.3, desired_kl=0.03)
    runner = make_runner(algo, env=ToyEnv(96), base=base, runner=OnPolicyRunner, **everything_on(algo))
    before = action_error(runner.get_inference_policy())
    runner.learn(20)
    assert before > 0.5
    assert action_error(runner.get_inference_policy()) < 0.08


@pytest.mark.parametrize("role", ["actor", "critic"])
def test_the_latent_does_not_shrink_the_first_layers_initial_weights(role):
    """Counted in the fan-in, its 32 columns would make them 3.4 times smaller, and some seeds learn late."""
    weight = getattr(make_runner().alg, role).fold(0)["mlp.0.weight"]
    assert weight.shape[1] == 3
    assert weight.abs().max() == pytest.approx(3**-0.5, rel=0.05)


def test_smaller_latents_start_the_policies_closer_together():
    def spread(**keys):
        runner = make_runner(**keys)
        obs = runner.env.get_observations()
        return torch.stack([runner.get_inference_policy(policy_id=i)(obs) for i in range(6)]).std(0).mean().item()

    assert 0 < spread(latent_init_std=0.1) < 0.2 * spread()


def test_with_pooling_each_policys_noise_learns_from_all_rows():
    def gradient(pooled):
        plain = {"num_learning_epochs": 1, "num_mini_batches": 1, "max_grad_norm": 1e9}
        runner = make_runner(pool_std_gradients=pooled, **plain)
        runner.learn(1)
        return runner.alg.actor.stds.grad.double()

    own = gradient(False)
    torch.testing.assert_close(gradient(True), (own + own.sum(0)) / 7, rtol=1e-4, atol=1e-8)


def test_recurrent_shared_trunk_learns():
    model = {"rnn_num_layers": 1, "rnn_layer_norm": True}
    base = ppo_cfg("lstm", model=model, num_learning_epochs=4, learning_rate=5e-3, gamma=0.3, desired_kl=0.03)
    runner = make_runner(
        env=ToyEnv(96), base=base, shared_trunk=True, value_normalization=True, schedule="adaptive_epoch"
    )
    runner.learn(30)
    assert action_error(runner.get_inference_policy()) < 0.15


@pytest.mark.parametrize("shared_trunk", [False, True])
@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("algo", ALGOS)
def test_one_seed_gives_one_result(algo, network, shared_trunk):
    def train(seed):
        runner = make_runner(algo, network, ToyEnv(13), seed=seed, shared_trunk=shared_trunk, **everything_on(algo))
        runner.learn(3)
        return weights(runner)

    first = train(0)
    torch.testing.assert_close(train(0), first, atol=0, rtol=0)
    if network == "mlp":
        assert not torch.equal(train(1)["actor.model.mlp.0.weight"], first["actor.model.mlp.0.weight"])


@pytest.mark.parametrize("network", ["lstm", "gru"])
@pytest.mark.parametrize(("length", "fall_rate"), [(1000, 0.0), (5, 0.2), (2, 0.0), (1, 0.0)])
def test_recurrent_training_pass_reproduces_the_rollout(network, length, fall_rate):
    runner = make_runner(
        network=network, env=ToyEnv(length=length, fall_rate=fall_rate), base=ppo_cfg(network, steps=7)
    )
    runner.learn(1)
    collect(runner)
    for batch in minibatches(runner.alg):
        output, own = runner.alg.trainer.loss(batch)[1], batch.rows("own")
        torch.testing.assert_close(output.log_probs[own], batch.behaviour_log_probs[own])
        torch.testing.assert_close(output.value, batch.targets.values)


@pytest.mark.parametrize("recurrent", ["actor", "critic"])
def test_only_one_of_the_models_is_recurrent(recurrent):
    runner = make_runner("cpo", base=ppo_cfg() | {recurrent: ppo_cfg("lstm")[recurrent]})
    runner.learn(1)
    collect(runner)
    batch = minibatches(runner.alg)[0]
    output = runner.alg.trainer.loss(batch)[1]
    torch.testing.assert_close(output.mean[batch.rows("own")], runner.alg.minibatches[0][0].behaviour[0])
    torch.testing.assert_close(output.value, batch.targets.values[: batch.num_ppo])


@pytest.mark.parametrize("network", ["lstm", "gru"])
def test_evaluating_other_rows_leaves_the_rollout_state_alone(network):
    runner = make_runner("cpo", network)
    obs = collect(runner, finish=False)
    before = [state.clone() for state in runner.alg.states]
    with torch.inference_mode():
        runner.alg.compute_returns(obs)
    runner.alg.update()
    runner.get_inference_policy()(obs)
    assert all(state.any() for state in before)
    torch.testing.assert_close(runner.alg.states, before, atol=0, rtol=0)


@pytest.mark.parametrize("shared_trunk", [False, True])
@pytest.mark.parametrize("network", NETWORKS)
def test_relabelled_rows_train_only_the_leaders_latent_and_std(network, shared_trunk):
    runner = make_runner(network=network, shared_trunk=shared_trunk, entropy_scale=0.1)
    collect(runner)
    alg, batch = runner.alg, minibatches(runner.alg)[0]
    relabelled = torch.arange(batch.num_ppo) >= batch.sizes["own"]
    output = alg.network(batch.actor_feed, batch.critic_feed, batch.actions)
    sapg_loss(batch._replace(weights=relabelled.float()), output, alg.trainer.entropy_coefs, alg.cfg).total().backward()
    for table in (*alg.network.latent_tables(), *alg.network.std_tables()):
        assert table.grad[0].all()
        assert not table.grad[1:].any()


@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_minibatches_hold_every_row_once(network):
    runner = make_runner("cpo", env=ToyEnv(29), base=ppo_cfg(network, num_mini_batches=3))
    collect(runner)
    seen = torch.cat([batch.targets.advantages.flatten() for batch in minibatches(runner.alg)])
    assert torch.equal(seen.sort().values, runner.alg.rows.targets.advantages.flatten().sort().values)
    assert all(len(batch.policy_ids[batch.rows("own")].unique()) > 3 for batch in minibatches(runner.alg))


def test_source_all_draws_from_every_follower():
    runner = make_runner("epo", env=ToyEnv(360))
    collect(runner)
    assert runner.alg.policy_ids[runner.alg.rows.envs[360:]].unique().tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("per_mini_batch", [False, True])
def test_a_lagging_critic_does_not_drive_epos_leader_from_its_followers(per_mini_batch):
    class GenerousEnv(ToyEnv):
        """Pays more than the critic can catch up with, whatever the action."""

        def reward(self, actions):
            return super().reward(actions) + 10

    base = ppo_cfg(schedule="fixed", learning_rate=3e-3, normalize_advantage_per_mini_batch=per_mini_batch)
    runner = make_runner("epo", env=GenerousEnv(192, length=1000, fall_rate=0), base=base)
    runner.learn(11)
    advantages, own = runner.alg.rows.targets.advantages, runner.alg.rows.counts["own"]
    assert abs(advantages[:, own:].mean() - advantages[:, :own].mean()) < 1e-4
    assert runner.alg.report.scalars["Ensemble/kl_to_leader"] < 0.12  # Unaligned advantages give 0.2.


@pytest.mark.parametrize("schedule", ["adaptive", "adaptive_epoch"])
def test_distance_between_policies_does_not_lower_the_learning_rate(schedule):
    runner = make_runner("cpo", schedule=schedule, learning_rate=2e-5)
    with torch.no_grad():
        runner.alg.actor.latents *= 30
    runner.learn(1)
    assert runner.alg.report.scalars["Ensemble/kl_to_leader"] > 1
    assert runner.alg.learning_rate > 3e-5


def test_epoch_schedule_adapts_once_per_epoch():
    runner = make_runner(schedule="adaptive_epoch", learning_rate=1e-4, desired_kl=10.0, num_learning_epochs=3)
    runner.learn(1)
    assert runner.alg.learning_rate == pytest.approx(1e-4 * 1.5**3)


@pytest.mark.parametrize(("schedule", "expected"), [("adaptive", [0, 0, 0]), ("adaptive_epoch", [0, 0, 1])])
def test_which_policy_each_schedule_measures_its_divergence_against(schedule, expected):
    """Epoch e sees the policy after e steps. rsl_rl compares with the rollout's, the papers with the epoch before."""
    keys = {"num_mini_batches": 1, "num_learning_epochs": 3, "learning_rate": 0.01, "desired_kl": None}
    runner, seen = make_runner(schedule=schedule, **keys), []
    collect(runner)
    spy = Extension(runner.alg.context)
    spy.on_loss = lambda batch, out, _: seen.append(Normal(*(x.detach()[batch.rows("own")] for x in out.params)))
    runner.alg.trainer.extensions.append(spy)
    measured = runner.alg.update()["kl"]
    pairs = [(seen[epoch], seen[reference]) for epoch, reference in enumerate(expected)]
    divergences = [kl_divergence(*pair[:: 1 if schedule == "adaptive_epoch" else -1]).sum(1).mean() for pair in pairs]
    assert measured == pytest.approx(sum(divergences).item() / 3, rel=1e-4)


@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_cpo_without_coupling_is_sapg(network):
    sapg, cpo = make_runner("sapg", network), make_runner("cpo", network, coupling={"beta": 0})
    for runner in (sapg, cpo):
        torch.manual_seed(1)
        runner.learn(2)
    torch.testing.assert_close(weights(cpo), weights(sapg), atol=0, rtol=0)


def test_stronger_coupling_brings_followers_closer_to_the_leader():
    class DividedEnv(ToyEnv):
        """Pays followers for other actions than the leader."""

        def reward(self, actions):
            return super().reward(actions - (self.policy_ids_cpu != 0)[:, None] * 0.8)

    def distance(beta):
        coupling = {"beta": beta, "temperature": 5.0} if beta else {"beta": 0}
        base = ppo_cfg(schedule="fixed", learning_rate=3e-3)
        runner = make_runner("cpo", env=DividedEnv(192), base=base, coupling=coupling)
        runner.env.policy_ids_cpu = runner.alg.policy_ids
        runner.learn(11)
        return runner.alg.report.scalars["Ensemble/kl_to_leader"]

    none, weak, strong = map(distance, (0, 0.1, 1))
    assert none > weak > strong
    assert strong < none / 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("algo", ALGOS)
def test_trains_on_cuda_and_loads_on_the_cpu(algo, network, tmp_path):
    gpu = make_runner(algo, network, ToyEnv(device="cuda"), **everything_on(algo))
    gpu.learn(4)
    gpu.save(tmp_path / "model.pt")
    cpu = make_runner(algo, network, **everything_on(algo))
    cpu.load(tmp_path / "model.pt")
    torch.testing.assert_close(weights(cpu), weights(gpu), check_device=False)


@pytest.mark.parametrize(("num_envs", "num_policies"), [(1, 6), (6, 6), (100, 7), (24_576, 64)])
def test_blocks_are_even_and_the_leader_has_environment_zero(num_envs, num_policies):
    owners = assign_envs(num_envs, num_policies)
    sizes = owners.bincount(minlength=num_policies)
    assert owners[0] == 0
    assert sizes.max() - sizes.min() <= 1
    torch.manual_seed(123)
    assert torch.equal(owners, assign_envs(num_envs, num_policies))


@pytest.mark.parametrize("seed", range(20))
def test_each_kind_of_terrain_is_dealt_evenly(seed):
    rng = torch.Generator().manual_seed(seed)
    num_envs, num_policies, num_kinds = (int(torch.randint(1, most, (), generator=rng)) for most in (500, 70, 12))
    kinds = 3 * torch.randint(num_kinds, (num_envs,), generator=rng)
    owners = assign_envs(num_envs, num_policies, kinds)
    assert owners[0] == 0
    for some in (owners, *(owners[kinds == kind] for kind in kinds.unique())):
        sizes = some.bincount(minlength=num_policies)
        assert sizes.max() - sizes.min() <= 1


def test_every_policy_sees_every_terrain_range_and_object_in_rotation():
    owners, envs = assign_envs(6000, 6), torch.arange(6000)
    for kinds in (envs // 1000, envs % 6):
        counts = (owners * 6 + kinds).bincount(minlength=36)
        assert (counts - 6000 / 36).abs().max() < 50
