"""The report compares like with like: distinct seeds of one experiment, at equal steps and equal tolerance."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from torch.utils.tensorboard import SummaryWriter

from isaaclab_sapg.cli import main
from tests.support.logs import logged
from tests.support.toy import ToyEnv, make_runner

STEPS = 100
"""Of an iteration."""


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Returns the rows of summary.csv by group. Figures take seconds, so there are none."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("isaaclab_sapg.experiments.report.page.draw", lambda *_: ())

    def run(*arguments, folder="runs"):
        assert main(["report", folder, *arguments]) == 0
        return table("summary.csv", "group")

    return run


def table(name, key):
    return {row[key]: row for row in csv.DictReader(Path("report_files", name).read_text().splitlines())}


def cells(rows, *keys):
    return {name: tuple(row[key] for key in keys) for name, row in rows.items()}


def write_run(name, seed, score, iterations=20, algo="sapg", start=None, env=None, tags=None):
    """Write what train would. The score and the tags' values are numbers, or functions of the iteration."""
    folder = Path("runs", name)
    curves = {"Ensemble/env_steps": lambda at: (at + 1) * STEPS, "Perf/total_fps": 1, "Ensemble/leader_return": score}
    with SummaryWriter(folder) as writer:
        for at in range(iterations):
            for tag, value in (curves | (tags or {})).items():
                if value is not None:
                    writer.add_scalar(tag, value(at) if callable(value) else value, at)
    (folder / "params").mkdir()
    agent = {"algo": algo, "seed": seed, "max_iterations": iterations, "num_steps_per_env": 10}
    (folder / "params/agent.yaml").write_text(yaml.dump(agent))
    (folder / "params/env.yaml").write_text(yaml.dump(env or {}))
    metadata = {"algo": algo, "request": {"algo": algo}, **(start or {})}
    (folder / "run.json").write_text(json.dumps({"task": "Task", "metadata": metadata}))


def write_seeds(algo, score, name=None, tolerances=(None,) * 3, **options):
    for seed, tolerance in enumerate(tolerances):
        tags = {"Curriculum/tolerance": tolerance}
        write_run(f"{name or algo}/{seed}", seed, score + (seed - 1) / 16, algo=algo, tags=tags, **options)


def evaluate(name, iteration, mean):
    record = {"task": "Task", "num_envs": 8, "episodes": 1, "stochastic": False, "tolerance": 0.01}
    record |= {"added_overrides": [], "policies": {"0": {"return": {"mean": mean}}}}
    (folder := Path("runs", name, "evaluations")).mkdir(exist_ok=True)
    (folder / f"model_{iteration}_1.json").write_text(json.dumps(record))


def test_a_tighter_tolerance_ranks_first_and_only_equal_ones_are_tested(report):
    write_seeds("ppo", 2.875, tolerances=[0.075] * 3)
    write_seeds("sapg", 2.0, tolerances=[0.01] * 3)
    write_seeds("cpo", 1.0, tolerances=[0.01] * 3)
    rows = report()
    assert cells(rows, "best_or_tied") == {"ppo": ("False",), "sapg": ("True",), "cpo": ("False",)}
    assert cells(rows, "tolerance") == {"ppo": ("0.075",), "sapg": ("0.01",), "cpo": ("0.01",)}
    assert rows["ppo"]["p_against_best"] == ""
    assert float(rows["cpo"]["p_against_best"]) < 0.001
    assert table("runs.csv", "run")["ppo/0"]["tolerance"] == "0.075"
    assert "7.5 cm" in Path("report.html").read_text()
    assert r"& 2,000 & $2.88 \pm 0.06$ at 7.5 cm &" in Path("report_files/summary.tex").read_text()


def test_a_score_has_the_tolerance_of_its_episodes(report):
    write_run("a", 0, 3.0, tags={"Curriculum/tolerance": 0.01, "Curriculum/scored_tolerance": 0.02})
    assert report()["sapg"]["tolerance"] == "0.02"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"tolerances": [0.01, 0.01, 0.05]}, {"tolerances": [0.02] * 3}),
        *(
            [{"tolerances": [start] * 3, "env": {"curriculum": {"initial_tolerance": start}}} for start in (0.01, 0.1)],
            [{"env": {"rewards": {"alive": weight}}} for weight in (1, 2)],
        ),
    ],
)
def test_scores_that_measure_different_things_have_no_winner(report, first, second):
    write_seeds("ppo", 1, **first)
    write_seeds("sapg", 2, **second)
    assert [*cells(report(), "best_or_tied", "p_against_best").values()] == [("False", "")] * 2
    assert "No group is marked" in Path("report.html").read_text()


def test_a_seed_counts_once_and_one_seed_makes_no_winner(report):
    for copy in "abc":
        write_run(f"ppo/{copy}", 42, 1.0, algo="ppo")
        write_run(f"sapg/{copy}", 42, 2.0)
    assert [*cells(report(), "runs", "std", "p_against_best", "best_or_tied").values()] == [("1", "", "", "False")] * 2
    assert table("runs.csv", "run")["ppo/a"]["status"] == "finished, repeats the seed of ppo/c"


def test_runs_of_the_python_interface_are_told_apart_by_their_logs(report):
    for name, seed, iterations in (("a", 0, 2), ("same", 0, 2), ("b", 1, 2), ("b", 2, 2), ("long", 3, 4)):
        make_runner(seed=seed, log_dir=f"runs/{name}").learn(iterations)
        Path("runs", name, "evaluations").mkdir(exist_ok=True)
        Path("runs", name, f"evaluations/model_1_{seed}.json").touch()
    expected = {"sapg (iterations=2)": ("2",), "sapg (iterations=4)": ("1",)}
    assert cells(report(), "runs") == expected
    assert cells(report(folder="runs/b/earlier_1"), "runs") == {"sapg": ("1",)}
    evaluations = sorted(str(file) for file in Path("runs/b").rglob("*.json"))
    assert evaluations == ["runs/b/earlier_1/evaluations/model_1_1.json", "runs/b/evaluations/model_1_2.json"]


def test_runs_from_different_checkpoints_are_different_experiments(report):
    write_run("scratch", 0, 1.0)
    write_run("pretrained", 1, 2.0, start={"checkpoint": "pretrained"})
    for seed, file in enumerate(("a/model_5.pt", "a/model_9.pt", "b/seed_0/model_5.pt", "b/seed_1/model_5.pt")):
        write_run(f"tuned_{seed}", seed + 2, 3.0, start={"checkpoint": "latest", "start": f"/logs/{file}"})
    assert cells(report(), "runs") == {
        "sapg": ("1",),
        "sapg (from pretrained)": ("1",),
        "sapg (from logs/a/model_5.pt)": ("1",),
        "sapg (from logs/a/model_9.pt)": ("1",),
        "sapg (from b/seed_*/model_5.pt)": ("2",),
    }


def test_groups_are_compared_at_common_steps(report, capsys):
    for seed in range(3):
        write_run(f"ppo/{seed}", seed, lambda at, seed=seed: at + seed, iterations=200, algo="ppo")
        write_run(f"sapg/{seed}", seed, lambda at, seed=seed: 2 * at + seed)
    rows = report()
    assert cells(rows, "mean", "best_or_tied") == {"ppo": ("20", "False"), "sapg": ("39", "True")}
    assert {row["env_steps"] for row in rows.values()} == {"2000"}
    assert "after 2,000 steps, where sapg/0 ends" in capsys.readouterr().out
    assert cells(table("runs.csv", "run"), "env_steps", "final")["ppo/0"] == ("20000", "194.5")

    assert cells(report("--steps", "1e4"), "mean", "env_steps") == {"ppo": ("98", "10000"), "sapg": ("", "10000")}
    assert table("runs.csv", "run")["sapg/0"]["status"] == "finished, ends before 10,000 steps"
    assert main(["report", "runs", "--steps", "1e5"]) == 2

    for name, iteration, mean in (("sapg/0", 19, 5), ("ppo/0", 199, 99), ("ppo/0", 19, 3), ("ppo/1", 199, 99)):
        evaluate(name, iteration, mean)
    assert cells(report("--evaluated"), "runs", "mean") == {"ppo": ("1", "3"), "sapg": ("1", "5")}
    assert table("runs.csv", "run")["ppo/1"]["status"] == "finished, has no checkpoint at 2,000 steps"


def test_the_first_episodes_to_end_are_no_score(report):
    env = ToyEnv(240, fall_rate=0)
    env.max_episode_length = torch.where(torch.arange(240) % 10 == 0, 10, 1000)
    env.reward = lambda actions: actions.new_ones(240)
    make_runner(env=env, log_dir="runs/a").learn(3)
    assert cells(report(), "runs", "mean") == {"sapg": ("0", "")}
    assert logged(Path("runs"), "Ensemble/coverage")[-1][1] < 0.3
    assert "not finished an episode" in table("runs.csv", "run")["a"]["status"]


def test_only_iterations_in_which_all_environments_have_finished_count(report):
    coverage = {"Ensemble/coverage": lambda at: 1 if at > 97 else 0.1}
    write_run("ours", 0, lambda at: 901 if at > 97 else 10, iterations=100, tags=coverage)
    assert report()["sapg"]["mean"] == "901"

    shutil.rmtree("runs")
    foreign = {"Ensemble/env_steps": None, "Train/mean_reward": lambda at: 901 if at > 98 else 10}
    timing = {"episode_length_s": 20.0, "decimation": 4, "sim": {"dt": 0.005}}
    write_run("stock", 0, None, iterations=100, algo="stock", env=timing, tags=foreign)
    assert report()["stock"]["mean"] == "901"
