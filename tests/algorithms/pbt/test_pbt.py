import pytest
import torch
from rsl_rl.runners import OnPolicyRunner
from scipy import stats

from isaaclab_sapg import to_ensemble
from isaaclab_sapg.algorithms.convert import resolve
from isaaclab_sapg.algorithms.pbt.cfg import MUTABLE
from isaaclab_sapg.cli import main
from isaaclab_sapg.envs.providers import load_experiment
from tests.support.logs import logged
from tests.support.toy import ToyEnv, action_error, collect, make_runner, plain, ppo_cfg, weights
from tests.support.variants import CameraEnv, variant_cfg

EAGER = {"interval": 0, "warmup": 0, "grace": 0}


class RankedEnv(ToyEnv):
    """Each learner's fitness is given. An episode lasts one window."""

    def __init__(self):
        super().__init__(length=8, fall_rate=0)

    def step(self, actions):
        *outcome, extras = super().step(actions)
        return *outcome, extras | {"fitness": self.fitness}


def ranked(fitness, **keys):
    runner = make_runner("pbt", env=RankedEnv(), num_policies=len(fitness), **keys)
    runner.env.fitness = torch.tensor(fitness)[runner.alg.policy_ids]
    return runner


def states(runner):
    return [plain(learner.network.state_dict()) for learner in runner.alg.learners]


@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_one_learner_without_mutation_is_ppo_bit_for_bit(network):
    ppo = make_runner("ppo", network, value_normalization=True)
    ppo.learn(4, init_at_random_ep_len=True)
    pbt = make_runner("pbt", network, num_policies=1, value_normalization=True, pbt=EAGER | {"mutation_rate": 0})
    pbt.learn(4, init_at_random_ep_len=True)
    assert pbt.alg.rounds.count > 0
    assert states(pbt) == [plain(weights(ppo))]
    assert pbt.alg.report.per_policy == ppo.alg.report.per_policy


def test_a_learner_depends_on_its_own_environments_alone():
    def trained(spoilt):
        runner = make_runner("pbt", num_policies=3)
        is_spoilt, reward = runner.alg.policy_ids == spoilt, runner.env.reward
        runner.env.reward = lambda actions: torch.where(is_spoilt, -actions.sum(1), reward(actions))
        runner.learn(2)
        return states(runner)

    assert [a == b for a, b in zip(trained(-1), trained(1), strict=True)] == [True, False, True]


def test_the_worst_takes_the_bests_weights_and_the_best_is_policy_0(tmp_path):
    runner = ranked([5.0, 1.0, 9.0], log_dir=tmp_path, pbt=EAGER)
    owners, alg = runner.alg.policy_ids.clone(), runner.alg
    runner.learn(1)
    first, worst, best = states(runner)
    assert (alg.rounds.lineage, alg.best) == ([(0, 1, 2)], 2)
    assert first != worst == best
    moments = [learner.optimizer.state_dict()["state"] for learner in alg.learners]
    assert plain(moments[1]) == plain(moments[2])
    assert moments[1][0]["exp_avg"].data_ptr() != moments[2][0]["exp_avg"].data_ptr()
    assert torch.equal(alg.policy_ids, 2 - owners)
    assert alg.report.scalars["Ensemble/leader_return"] == pytest.approx(
        alg.episodes.last["return"][owners == 2].mean()
    )

    runner.export_policy_to_rsl_rl(str(tmp_path))
    kept, exported = (torch.load(tmp_path / name)["actor_state_dict"] for name in ("best.pt", "policy_rsl_rl.pt"))
    policies = [runner.get_inference_policy(policy_id=index).mlp[0].weight for index in (0, 2)]
    assert [plain(x) for x in (kept["model.mlp.0.weight"], exported["mlp.0.weight"], *policies)] == [
        state["actor.model.mlp.0.weight"] for state in (best, best, best, first)
    ]


def test_pacing_is_in_one_learners_steps():
    """An iteration has 64 of them. Rounds are due after 192, 320, 448 and 576, and the grace covers 320 and 576."""
    runner = ranked([5.0, 1.0, 9.0], pbt={"warmup": 130, "interval": 100, "grace": 200})
    runner.learn(9)
    assert (runner.alg.rounds.count, [each.iteration for each in runner.alg.rounds.lineage]) == (4, [2, 6])


def test_a_round_waits_for_whole_episodes_of_the_new_weights():
    runner = ranked([5.0, 1.0, 9.0], pbt=EAGER)
    runner.env.max_episode_length = 12
    runner.learn(6)  # Episodes end after steps 12, 24, 36 and 48. That which ends at 24 began before the first round.
    assert [each.iteration for each in runner.alg.rounds.lineage] == [1, 4]


@pytest.mark.parametrize("key", MUTABLE)
def test_every_mutation_changes_what_its_learner_learns(key):
    def trained(rate):
        keys = {
            "schedule": "fixed" if key == "learning_rate" else "adaptive",
            "bounds_loss_coef": 1.0,
            "desired_kl": 3e-3,
        }
        keys |= {"clip_param": 0.02, "max_grad_norm": 0.1, "num_mini_batches": 4, "learning_rate": 5e-3}
        keys = {name: value for name, value in keys.items() if (name, key) != ("desired_kl", "learning_rate")}
        runner = ranked([1.0, 9.0], pbt={"warmup": 0, "interval": 0, "mutation_rate": rate, "mutate": [key]}, **keys)
        for learner in runner.alg.learners:
            learner.actor.model.mlp[-1].bias.data += 1.2  # Beyond the bounds.
        runner.learn(3)
        return states(runner)

    (worst, best), (mutant, same) = trained(0), trained(1)
    assert (worst != mutant, best == same) == (True, True)


@pytest.mark.parametrize("variant", ["rnd", "symmetry", "cnn"])
def test_rsl_rls_own_runner_trains_its_features(variant, tmp_path):
    base = variant_cfg(variant)
    runner = make_runner("pbt", env=CameraEnv(), base=base, log_dir=tmp_path, runner=OnPolicyRunner, pbt=EAGER)
    runner.learn(3)
    assert runner.alg.rounds.lineage
    other = make_runner("pbt", env=CameraEnv(1), base=base, seed=1, pbt=EAGER)  # Any number of environments loads.
    other.load(tmp_path / "model_2.pt")
    assert states(other) == states(runner)


def test_a_checkpoint_of_ppo_becomes_every_learner(tmp_path):
    ppo, pbt = make_runner("ppo", log_dir=tmp_path), make_runner("pbt", num_policies=2, seed=1)
    ppo.learn(1)
    pbt.load(tmp_path / "model_0.pt")
    assert states(pbt) == [plain(weights(ppo))] * 2
    pbt.learn(1)
    assert (pbt.alg.iteration, len(set(map(repr, states(pbt))))) == (1, 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pbt": {"mutate": ["learning_rat"]}}, "cannot be 'learning_rat'. Did you mean 'learning_rate'"),
        ({"pbt": {"mutate": ["bounds_loss_coef"]}}, "no effect while algorithm.bounds_loss_coef is 0"),
        ({"pbt": {"mutate": ["desired_kl"]}, "schedule": "fixed"}, "no effect while the schedule is fixed"),
        ({"pbt": {"intervall": 5}}, "Did you mean 'interval'"),
        ({"pbt": {"mutation_rate": 2}}, "at most 1"),
        ({"coupling": {"beta": 1}}, "algorithm.coupling.beta has no effect on pbt"),
        ({"num_policies": 25}, "25 policies cannot train in 24"),
        ({"num_mini_batches": 25}, "Each of the 8 learners has 3 environments"),
    ],
)
def test_mistakes(keys, message):
    with pytest.raises(ValueError, match=message):
        make_runner("pbt", **keys).learn(1)


def test_the_default_keys_follow_the_schedule():
    def keys(**algorithm):
        return set(resolve(to_ensemble(ppo_cfg(**algorithm), "pbt"))["pbt"]["mutate"])

    assert keys() == {*MUTABLE} - {"learning_rate", "bounds_loss_coef"}
    assert keys(schedule="fixed", entropy_coef=0, bounds_loss_coef=1) == {*MUTABLE} - {"desired_kl", "entropy_coef"}
    with pytest.raises(ValueError, match=r"no setting algorithm\.pbt"):
        to_ensemble(ppo_cfg(), "sapg", pbt=EAGER)


@pytest.mark.integration
def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    train = ["train", "--task", "Isaac-SAPG-Anymal", "--algo", "pbt", "--num_envs", "6", "--run_dir", "run"]
    train += ["agent.algorithm.num_policies=3", "env.episode_length_s=0.2", "agent.pbt.mutate=[gamma]"]
    train += [f"agent.pbt.{key}=0" for key in EAGER] + ["agent.pbt.mutation_rate=1", "agent.actor.hidden_dims=[8]"]
    assert main([*train, "--max_iterations", "1"]) == main([*train, "--max_iterations", "2"]) == 0
    assert main([*train, "agent.pbt.grace=5"]) == 2
    assert "agent.pbt.grace was 0" in capsys.readouterr().err
    assert [step for step, _ in logged(tmp_path / "run", "PBT_gamma/002")] == [0, 1]
    assert main(["evaluate", "--checkpoint", "run", "--num_envs", "2", "--policy_id", "all"]) == 0
    assert "policy 2 " in capsys.readouterr().out
    assert main(["report", "run", "--evaluated"]) == 0
    assert len(list(tmp_path.glob("report_files/*_pbt_run.png"))) == 2, "the lineage and gamma"


@pytest.mark.integration
def test_every_kind_of_config_becomes_pbt():
    paper = load_experiment("Isaac-SAPG-Reorient", "pbt", None, ["presets=paper"], "cpu").train_cfg["pbt"]
    assert (paper["interval"], paper["warmup"], "reward_scale" in paper["mutate"]) == (1e7, 2e7, False)
    for task, agent in (("Isaac-Cartpole", None), ("Isaac-SAPG-Anymal", "rsl_rl_cfg_entry_point")):
        cfg = load_experiment(task, "pbt", agent, ["agent.pbt.warmup=1e3"], "cpu").train_cfg
        assert (cfg["pbt"]["warmup"], cfg["algorithm"]["num_policies"], cfg["algorithm"]["latent_dim"]) == (1000, 8, 0)
        assert cfg["experiment_name"].endswith("_pbt")
        with pytest.raises(ValueError, match=r"agent.pbt.warmup has no effect on sapg"):
            load_experiment(task, "sapg", agent, ["agent.pbt.warmup=1"], "cpu")


@pytest.mark.long
def test_it_recovers_from_a_rate_that_is_30_times_too_small():
    base, errors = ppo_cfg(learning_rate=3e-4 / 30, schedule="fixed", num_learning_epochs=1), {"ppo": [], "pbt": []}
    for seed in range(5):
        for algo, keys in {
            "ppo": {},
            "pbt": {"pbt": EAGER | {"mutate": ["learning_rate"], "mutation_rate": 1}},
        }.items():
            runner = make_runner(algo, env=ToyEnv(1024, length=4, fall_rate=0, seed=seed), base=base, seed=seed, **keys)
            runner.learn(250)
            errors[algo].append(round(action_error(runner.get_inference_policy()), 3))
    print(errors)
    assert all(ours < theirs for ours, theirs in zip(errors["pbt"], errors["ppo"], strict=True))
    assert stats.ttest_ind(*errors.values(), equal_var=False).pvalue < 0.05


def test_each_learner_gets_its_own_reward_weights_and_is_scored_by_the_tasks():
    class TermsEnv(ToyEnv):
        def reward(self, actions):
            self.reward_terms = {"alive": torch.ones(self.num_envs), "bonus": torch.full((self.num_envs,), 10.0)}
            return sum(self.reward_terms.values())

    def build(*names):
        rounds = EAGER | {"mutate_rewards": list(names), "mutation_rate": 1.0}
        return make_runner("pbt", env=TermsEnv(length=2, fall_rate=0), num_policies=2, pbt=rounds)

    runner = build("bonus")
    runner.alg.rounds.reward_factors[1]["bonus"] = 0.5
    collect(runner, finish=False)
    assert [learner.storage.rewards.unique().tolist() for learner in runner.alg.learners] == [[11], [6]]
    runner.learn(3)
    assert runner.alg.report.per_policy["return"] == [22, 22]
    factors = runner.alg.rounds.reward_factors
    assert factors != [{"bonus": 1.0}, {"bonus": 0.5}]
    other = build("bonus")
    other.alg.load(runner.alg.save(), None, True)
    assert other.alg.rounds.reward_factors == factors
    with pytest.raises(ValueError, match="Did you mean 'bonus'"):
        build("bonsu").learn(1)
