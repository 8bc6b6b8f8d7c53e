"""Runs that are broken on purpose get the right finding, and a grid shows which value mattered."""

import pytest

from isaaclab_sapg.cli import main
from isaaclab_sapg.experiments.report.comparison import compare
from isaaclab_sapg.experiments.report.effects import effects
from isaaclab_sapg.experiments.report.findings import findings
from isaaclab_sapg.experiments.report.runs import find_runs
from isaaclab_sapg.experiments.sweep.file import read_runs
from tests.support.logs import logged
from tests.support.toy import ToyEnv, collect, make_runner

SMALL = "--task Toy-Reacher --algo ppo --num_envs 128 --max_iterations 50 agent.algorithm.num_mini_batches=2"
FIXED = "agent.algorithm.schedule=fixed"
BROKEN = {
    "": "",
    "the return is flat": f"{FIXED} agent.algorithm.learning_rate=1e-7",
    "of the actions are saturated": "agent.actor.distribution_cfg.init_std=8",
    "the learning rate has collapsed": "agent.algorithm.desired_kl=1e-8",
    "the action noise has collapsed": "agent.actor.distribution_cfg.init_std=0.005",
    "the critic explains nothing": "agent.algorithm.value_loss_coef=0 agent.algorithm.reward_scale=100",
}


@pytest.mark.integration
@pytest.mark.parametrize(("finding", "overrides"), BROKEN.items())
def test_each_fault_is_named_and_a_healthy_run_has_none(finding, overrides, tmp_path):
    assert main(["train", "--run_dir", str(tmp_path), *SMALL.split(), *overrides.split()]) == 0
    sentences = findings(compare(find_runs([tmp_path], None), None)[0].groups[0])
    assert sum(finding in sentence and "agent." in sentence for sentence in sentences) == bool(finding), sentences
    for other in ("are saturated", "rate has collapsed", "noise has collapsed"):
        if other not in finding and "noise" not in finding:  # So little noise makes every update too large.
            assert other not in " ".join(sentences)


@pytest.mark.parametrize(("of_wrapper", "of_task"), [(0.5, None), (None, 0.5), (2.0, 0.5)])
def test_the_logged_figures_are_what_they_say(tmp_path, of_wrapper, of_task):
    env = ToyEnv(length=4, fall_rate=0.0)
    env.clip_actions, env.export_metadata = of_wrapper, lambda: {"clip_actions": of_task}
    runner = make_runner("sapg", env=env, log_dir=tmp_path, learning_rate=1e-9, schedule="fixed", num_policies=2)
    collect(runner)
    alg = runner.alg
    saturated = (alg.storage.actions.abs() >= 0.495).float().mean().item()
    values, returns = (x[:, :24].double() for x in (alg.rows.targets.values, alg.rows.targets.returns))
    alg.update()
    scalars = alg.report.scalars
    assert scalars["Policy/saturated_actions"] == pytest.approx(saturated)
    assert scalars["Policy/explained_variance"] == pytest.approx(
        1 - ((returns - values).var() / returns.var()).item(), abs=1e-5
    )
    assert scalars["Policy/clip_fraction"] == 0 < scalars["Policy/gradient_norm"]
    runner.learn(1)
    assert logged(tmp_path, "Policies_episode_length/001") == [(1, 4)]
    assert logged(tmp_path, "Policies_noise/001") == [(1, pytest.approx(0.7))]
    alg.clip_param, alg.learning_rate = 1e-6, 1e-2
    runner.learn(1)
    assert alg.report.scalars["Policy/clip_fraction"] == pytest.approx(0.75, abs=0.15), "all but the first of 4 steps"


@pytest.mark.integration
def test_a_grid_runs_every_combination_and_the_report_says_which_value_mattered(tmp_path):
    (file := tmp_path / "grid.yaml").write_text("""
        tasks: Toy-Reacher
        algorithms: ppo
        num_envs: 64
        max_iterations: 20
        overrides: {agent.algorithm: {schedule: fixed, num_mini_batches: 2}}
        grid:
          agent.algorithm.learning_rate: [1e-7, 3e-3]
          agent.critic: {hidden_dims: [[8], [8, 8]]}
    """)
    runs = read_runs(file, [])
    assert [run.folder.parent.name for run in runs][:2] == [
        f"ppo_learning_rate=1e-07_hidden_dims={x}" for x in ("[8]", "[8,8]")
    ]
    assert len(read_runs(file, ["overrides.agent.algorithm.learning_rate=0.1"])) == 2
    for run in runs:
        assert main(["train", *run.arguments, "--run_dir", str(tmp_path / run.folder)]) == 0
    rate, widths = effects(compare(find_runs([tmp_path], None), None)[0])
    assert (rate.key, list(rate.means)) == ("agent.algorithm.learning_rate", ["0.003", "1e-07"])
    assert widths.key == "agent.critic.hidden_dims"
