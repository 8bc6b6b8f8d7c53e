"""``sapg benchmark learning``: its tuning, its tables and its resuming."""

import csv

import pytest
from matplotlib.collections import PathCollection

from isaaclab_sapg.cli import main
from isaaclab_sapg.experiments.benchmark.learning.figure import draw_scaling
from isaaclab_sapg.experiments.benchmark.learning.ledger import Ledger
from isaaclab_sapg.experiments.benchmark.learning.protocol import GRID, REPORTED_SEEDS, TUNING_SEEDS
from isaaclab_sapg.experiments.benchmark.learning.studies import Plan, compare, table_rows
from isaaclab_sapg.experiments.benchmark.learning.trials import METHODS

TINY = "--tasks trap --algo ppo,sapg_scouting --settings default --seeds 1 --iterations 2 --num_envs 12"


def learning(folder, arguments):
    return main(["benchmark", "learning", "--output", str(folder), *arguments.split()])


def test_settings_are_chosen_on_the_tuning_seeds_and_scored_on_others(tmp_path):
    plan, ledger = Plan(["trap", "regrasp"], ["ppo", "cpo"], [100, 101], [2048]), Ledger(tmp_path / "a.csv", "cpu", 1)
    for task in plan.tasks:
        for method, favourite in {"ppo": 3, "cpo": 5}.items():
            for point, tuning in enumerate(GRID):
                for trial in plan.trials(task, method, tuning, 2048, [*TUNING_SEEDS, *plan.seeds]):
                    is_reported = trial.seed in plan.seeds
                    ledger.scores[trial] = point + 0.5 * (trial.seed - 100) if is_reported else point == favourite
    assert not {*TUNING_SEEDS} & {*REPORTED_SEEDS}
    for settings, (ppo, cpo) in {"default": (0, 0), "hindsight": (7, 0), "ppo": (3, 3), "own": (3, 5)}.items():
        scores = compare(plan, ledger, settings)
        assert scores["trap", 2048] == {"ppo": [ppo, ppo + 0.5], "cpo": [cpo, cpo + 0.5]}
    # Student's t for two samples is 12.71, and the last row is the mean of score / 8 and score / 30.
    assert table_rows(scores)[::2] == [
        {"task": "trap", "ppo": "3.25 ± 3.18", "cpo": "5.25 ± 3.18"},
        {"task": "all tasks", "ppo": "0.26 ± 0.25", "cpo": "0.42 ± 0.25"},
    ]


@pytest.mark.integration
def test_it_resumes_keeps_overridden_runs_apart_and_draws_the_figure(tmp_path, capsys):
    def trained(arguments):
        assert learning(tmp_path, arguments) == 0
        return [line.partition(": ")[2] for line in capsys.readouterr().out.splitlines() if " on trap, " in line]

    first = trained(TINY)
    assert len(first) == 2
    assert trained(TINY) == []
    assert [line.split()[0] for line in trained(f"{TINY} agent.algorithm.num_policies=3")] == ["sapg_scouting"]
    assert len(trained(f"{TINY},24")) == 2
    assert (tmp_path / "scaling_default.png").stat().st_size > 5000
    with (tmp_path / "trials.csv").open() as file:
        assert sorted(row["changes"] for row in csv.DictReader(file)) == [""] * 4 + ['{"num_policies": 3}']
    (tmp_path / "trials.csv").unlink()
    assert sorted(trained(f"{TINY} --jobs 2")) == first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--tasks trapp", "Did you mean 'trap'"),
        ("--algo pop", "--algo"),
        ("--settings mine", "--settings"),
        ("--algo epo --num_envs 32,512", "64 policies cannot train in 32 environments"),
        ("agent.algorithm.entropy_coef=0.1", "is what the benchmark tunes"),
        ("agent.actor.hidden_dims=[4]", "the tasks and networks are fixed"),
        ("--algo ppo agent.algorithm.lam=0.9", "Overrides leave ppo as it is"),
        ("--algo sapg agent.algorithm.coupling.fraction=0.5", "has no effect"),
    ],
)
def test_bad_input_is_refused_before_any_run(arguments, message, tmp_path, capsys):
    assert learning(tmp_path / "out", arguments) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("content", ["", "a,b\n1,2\n"])
def test_another_file_of_that_name_is_refused_and_kept(content, tmp_path, capsys):
    (tmp_path / "trials.csv").write_text(content)
    assert learning(tmp_path, TINY) == 2
    assert "is not a file of this benchmark's trials" in capsys.readouterr().err
    assert (tmp_path / "trials.csv").read_text() == content


def drawn(methods, path):
    """Return the panel of a task that one of two seeds solves."""
    return draw_scaling({("throw", size): {name: [0, 30] for name in methods} for size in (512, 2048)}, path).axes[0]


def test_a_method_keeps_its_colour_whatever_stands_beside_it(tmp_path):
    def colours(methods):
        bars, names = drawn(methods, tmp_path / "a.png").get_legend_handles_labels()
        return {name: bar[0].get_color() for name, bar in zip(names, bars, strict=True)}

    every = colours(METHODS)
    assert len(set(every.values())) == len(METHODS)
    assert colours(["cpo", "sapg"]) == {"cpo": every["cpo"], "sapg": every["sapg"]}


def test_the_figure_shows_every_run_and_a_wide_interval_does_not_flatten_it(tmp_path):
    axes = drawn(["ppo"], tmp_path / "a.png")
    dots = [tuple(dot) for group in axes.findobj(PathCollection) for dot in group.get_offsets()]
    assert dots == [(512, 0), (512, 30), (2048, 0), (2048, 30)]
    assert axes.get_ylim() == pytest.approx((-1.5, 31.5))  # The interval is 15 ± 191.
