import csv
import json
import os
import re
import resource
import shutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from rsl_rl.runners import OnPolicyRunner
from scipy import stats

from isaaclab_sapg.cli import main
from isaaclab_sapg.experiments.report.runs import find_runs
from tests.support.toy import EVERYTHING, ScriptedEnv, ToyEnv, make_runner, ppo_cfg

pytestmark = pytest.mark.integration

AWKWARD = "=1+1 <script>alert(1)<script> $\\x$ & é"
WAGES = {"ppo": (1.0, 1.1, 1.2), "sapg": (5.0, 6.0, 9.0), "cpo": (4.0, 6.0, 8.0)}


def paying(wage, **options):
    env = ScriptedEnv(options.pop("events", {}), length=4, fall_rate=0, **options)
    env.reward = lambda actions: actions.new_full((env.num_envs,), wage)
    return env


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    for algo, wages in WAGES.items():
        for seed, wage in enumerate(wages):
            make_runner(algo, env=paying(wage), seed=seed, log_dir=root / algo / str(seed)).learn(2)
    make_runner("cpo", env=paying(0.5), log_dir=root / AWKWARD, coupling={"temperature": 0.5}).learn(2)
    with pytest.raises(ZeroDivisionError):
        make_runner("sapg", env=paying(99.0, events={12: lambda: 1 / 0}), log_dir=root / "crashed").learn(2)
    for _ in range(2):
        runner = make_runner("ecpo", log_dir=root / "resumed", **EVERYTHING)
        runner.resume()
        runner.learn(6)
    stock = OnPolicyRunner(ToyEnv(), ppo_cfg(), str(root / "stock/first"))
    stock.learn(3)
    stock.logger.writer.close()

    shutil.copytree(root / "stock/first", root / "stock/cut")
    (events,) = (root / "stock/cut").glob("events*")
    events.write_bytes(events.read_bytes()[:-3])
    (root / "stock/cut/model_2.pt").write_text("")
    (root / "junk").mkdir()
    (root / "junk/run.json").write_text("{")
    (root / "junk/events.out.tfevents.1").write_bytes(b"\xff" * 99)
    return root


@pytest.fixture(scope="module")
def report(study, tmp_path_factory):
    page = tmp_path_factory.mktemp("out") / "new" / "my report.html"
    look = ["--size", "3,2", "--smooth", "0.1", "--label", "sapg", "100% \\ours_"]
    assert main(["report", str(study), str(study / "ppo"), "--output", str(page), *look]) == 0
    return page


def table(page, name, key):
    with (page.with_name("my report_files") / name).open(newline="") as file:
        return {row[key]: row for row in csv.DictReader(file)}


def test_the_final_table(report):
    rows = table(report, "summary.csv", "group")
    marked = {"sapg": "True", "cpo (coupling.temperature=0.2)": "True", "cpo (coupling.temperature=0.5)": "False"}
    assert {label: rows[label]["best_or_tied"] for label in marked} == marked
    for algo, label in zip(WAGES, ("ppo", "sapg", "cpo (coupling.temperature=0.2)"), strict=True):
        row, returns = rows[label], 4 * np.array(WAGES[algo])
        assert [float(row[key]) for key in ("runs", "mean", "std")] == pytest.approx(
            [3, returns.mean(), returns.std(ddof=1)], rel=1e-5
        )
        if algo != "sapg":
            expected = stats.ttest_ind(returns, 4 * np.array(WAGES["sapg"]), equal_var=False).pvalue
            assert float(row["p_against_best"]) == pytest.approx(expected, rel=1e-4)
            assert row["best_or_tied"] == str(expected > 0.05)
    assert rows["ppo"]["best_or_tied"] == "False"
    assert 0 < float(rows["sapg"]["ess"]) <= 1
    assert "<b>26.7 ± 8.33</b>" in report.read_text()
    assert "3 of 4" in report.read_text()


def test_every_run_is_listed_once_with_its_state(report):
    rows = table(report, "runs.csv", "run")
    assert len(rows) == 15
    assert [rows[name]["status"] for name in ("ppo/0", "crashed", "resumed")] == [
        "finished",
        "unfinished",
        "finished, resumed",
    ]
    assert re.fullmatch(
        "finished, repeats the seed of stock/first, damaged: events.* breaks off; model_2.pt cannot be read",
        rows["stock/cut"]["status"],
    )
    assert "run.json cannot be read" in rows["junk"]["status"]
    assert [rows["resumed"][key] for key in ("task", "group", "env_steps")] == ["ToyEnv", "ecpo", str(12 * 192)]
    assert [rows["stock/first"][key] for key in ("group", "env_steps")] == ["stock", str(3 * 192)]


def test_the_page_stands_alone_and_names_stay_text(report):
    html = report.read_text()
    assert "<script" not in html
    assert "&lt;script&gt;alert(1)" in html
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', html))
    assert "'" + AWKWARD in table(report, "runs.csv", "run")
    kinds = "return", "return_time", "ess", "ratios", "kl_ecpo_resumed_0", "lineage_ecpo_resumed"
    figures = {path.name for path in report.parent.glob("*_files/*.png")}
    assert {f"ToyEnv_{kind}.png" for kind in kinds} <= figures
    assert html.count("<img") == len(figures)


def test_the_files_suit_a_paper(report):
    folder = report.with_name("my report_files")
    pdf = (folder / "ToyEnv_return.pdf").read_bytes()
    assert (b"/FontFile2" in pdf, b"/Type3" in pdf, b"/MediaBox [ 0 0 216 " in pdf) == (True, False, True)
    header, row = (
        line.split(" & ")
        for line in (folder / "summary.tex").read_text().splitlines()
        if "ppo" in line or "Scripted" in line
    )
    cells = dict(zip(header, row, strict=True))
    assert (cells["ppo"], cells[r"100\% \textbackslash{}ours\_"]) == (r"$4.4 \pm 0.4$", r"$\mathbf{26.7 \pm 8.3}$")


def evaluate(run, name, mean, policy="0", **changes):
    record = {"task": "ScriptedEnv", "num_envs": 8, "episodes": 1, "stochastic": False, "tolerance": None}
    record |= {"added_overrides": [], "policies": {policy: {"return": {"mean": mean}, "length": {"mean": 4}}}}
    (run / "evaluations").mkdir(exist_ok=True)
    (run / "evaluations" / f"{name}.json").write_text(json.dumps(record | changes))


def test_scores_from_the_newest_evaluation_of_the_last_leader(study, tmp_path, capsys):
    runs = shutil.copytree(study / "sapg", tmp_path / "sapg")
    evaluate(runs / "0", "model_1_10", 10.0)
    evaluate(runs / "0", "model_1_9", -1.0, num_envs=1)
    evaluate(runs / "0", "model_1_11", -2.0, policy="3")
    evaluate(runs / "0", "model_1_12", -3.0, task="Another")
    evaluate(runs / "1", "model_1_1", 20.0)
    (runs / "1/evaluations/model_1_2.json").write_text('{"policies": []}')
    evaluate(runs / "2", "model_0_1", -4.0)
    evaluate(runs / "2", "best_1", -5.0)
    page = tmp_path / "my report.html"
    command = ["report", str(runs), "--evaluated", "--output", str(page)]

    assert main(command) == 0
    row = table(page, "summary.csv", "group")["sapg"]
    assert [float(row[key]) for key in ("runs", "mean", "std")] == pytest.approx([2, 15, 50**0.5])
    assert 0 < float(row["ess"]) <= 1
    assert [(row["final"], row["status"]) for row in table(page, "runs.csv", "run").values()] == [
        ("10", "finished"),
        ("20", "finished, damaged: evaluations/model_1_2.json cannot be read"),
        ("", "finished, not evaluated"),
    ]
    assert "2 is finished, not evaluated" in capsys.readouterr().out
    assert "last 5%" not in page.read_text()

    assert main([*command, "--metric", "lenght"]) == 2
    assert "Did you mean 'length'" in capsys.readouterr().err
    for key, value in (("tolerance", 0.1), ("stochastic", True), ("added_overrides", ["physics=physx"])):
        evaluate(runs / "2", "model_1_1", 30.0, **{key: value})
        assert main(command) == 2
        assert re.search(f"1 was evaluated with {key}=.* and 2 with {re.escape(str(value))}", capsys.readouterr().err)


def test_lineage_and_matrices_are_those_of_the_run(tmp_path):
    keys = EVERYTHING | {"evolution": EVERYTHING["evolution"] | {"num_replaced": 2}}
    runner = make_runner("epo", log_dir=tmp_path, **keys)
    runner.learn(1)
    matrix = runner.alg.report.kl_matrix
    runner.learn(5)
    (run,) = find_runs([tmp_path], None)
    assert run.births == [(birth.iteration, *birth[2:]) for birth in runner.alg.evolution.lineage] != []
    np.testing.assert_array_equal(run.logs.tensors["Ensemble/kl_matrix"][0], matrix)


def test_needs_no_simulator(study, tmp_path):
    code = "import sys; sys.modules['isaaclab'] = None; from isaaclab_sapg.cli import main; sys.exit(main())"
    shutil.copytree(study / "ppo/0", tmp_path / os.fsdecode(b"not utf-8 \xff"))
    subprocess.run([sys.executable, "-c", code, "report", ".", "--metric", "Loss/value"], cwd=tmp_path, check=True)
    assert "Loss/value, mean" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("limit", "name"), [(150, "summary.csv"), (8000, "ScriptedEnv_return.png")])
def test_a_full_disk_leaves_the_earlier_report_whole(study, limit, name, tmp_path, capsys):
    (folder := tmp_path / "report_files").mkdir()
    (folder / name).write_text("earlier")
    import_module(
        "isaaclab_sapg.experiments.report.page"
    )  # Under the limit, matplotlib could not write its cache of fonts.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        status = main(["report", str(study / "ppo/0"), "--output", str(tmp_path / "report.html")])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, (folder / name).read_bytes()) == (2, b"earlier")
    assert "File too large" in capsys.readouterr().err


def test_mistakes(study, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for arguments, expected in (
        (["nowhere"], "no folder nowhere"),
        (["."], "no run below"),
        ([str(study), "--metric", "retrun"], "Did you mean 'return'"),
        ([str(study), "--label", "sagp", "x"], "Did you mean 'sapg'"),
        ([str(study), "--label", "sapg", "ppo"], "the same name"),
        ([str(study), "--size", "3"], "WIDTH,HEIGHT"),
        ([str(study), "--smooth", "nan"], "--smooth must be"),
        ([str(study), "--evaluated"], "Run 'evaluate"),
        ([str(study), "--output", "model_1.pt"], ".html"),
        ([str(study), "--output", str(study / "junk/run.json/a.html")], "Cannot write"),
    ):
        assert main(["report", *arguments]) == 2
        assert expected in capsys.readouterr().err
    assert not os.listdir()
