import json
import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import pytest

from isaaclab_sapg.cli import main
from isaaclab_sapg.experiments.sweep.file import read_runs
from tests.support.logs import logged_steps
from tests.support.processes import ROOT

FILE = """tasks: [Isaac-SAPG-Anymal]
algorithms: [sapg]
seeds: [3]
max_env_steps: 200000
overrides:
  agent.algorithm.learning_rate: 0.0001
"""
ARGUMENTS = "--task Isaac-SAPG-Anymal --algo sapg --seed 3 --max_env_steps 200000 agent.algorithm.learning_rate=0.0001"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("my study.yaml")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.0001", "1e-4"),
        ("200000", "2e5"),
        ("200000", "200_000"),
        ("\n", "\r\n"),
        ("tasks", "\ufefftasks"),
        ("tasks", "\ufeff# A comment\n---\ntasks"),
        ("[3]", "3"),
        ("[sapg]", "sapg"),
        ("algorithms: [sapg]\n", ""),
        ("agent.algorithm.learning_rate:", "agent:\n    algorithm:\n      learning_rate:"),
        ("agent.algorithm.learning_rate: ", "- agent.algorithm.learning_rate="),
        ("agent.algorithm.learning_rate: ", "- agent.algorithm.learning_rate: "),
    ],
)
def test_yaml_as_people_type_it(file, old, new):
    file.write_bytes(FILE.replace(old, new).encode())
    assert read_runs(file, []) == [(Path("Anymal/sapg/seed_3"), ARGUMENTS.split())]


@pytest.mark.parametrize(
    ("suffix", "encoding"), [(".yml", "utf-8"), (".YAML", "utf-8-sig"), (".yaml", "utf-16"), (".Yml", "utf-16")]
)
def test_files_as_people_save_them(file, suffix, encoding):
    Path(f"base{suffix}").write_text(f"# Größe\n{FILE}", encoding)
    (file := file.with_suffix(suffix)).write_text("defaults: [base]", encoding)
    assert read_runs(file, []) == [(Path("Anymal/sapg/seed_3"), ARGUMENTS.split())]


SPELLINGS = ["{{env.{0}: {1}, env.both: {1}}}", "{{env: {{{0}: {1}, both: {1}}}}}", "[env.{0}={1}, env.both={1}]"]


@pytest.mark.parametrize("place", ["overrides: %s", "variants: {big: {overrides: %s}}"])
def test_overrides_add_up_across_files_in_any_spelling(file, place):
    for first, second, third in product(SPELLINGS, repeat=3):
        Path("a.yaml").write_text("tasks: t\n" + place % first.format("a", 1))
        Path("b.yaml").write_text("defaults: [a, _self_]\n" + place % second.format("b", 2))
        file.write_text("defaults: [b, _self_]\n" + place % third.format("c", 3))
        assert sorted(read_runs(file, [])[0].arguments[6:]) == ["env.a=1", "env.b=2", "env.both=3", "env.c=3"]


def test_overrides_add_up_on_the_command_line(file):
    file.write_text("tasks: t")
    (run,) = read_runs(file, ["overrides=[env.a=1]", "overrides=[env.b=2]", "overrides.env.a=3"])
    assert run.arguments[6:] == ["env.a=3", "env.b=2"]


def test_the_order_of_defaults_decides_and_a_shared_file_applies_once(file):
    Path("base.yaml").write_text("tasks: t\nnum_envs: 1\nmax_env_steps: 9\noverrides:\n  env.size: ${num_envs}")
    Path("sizes").mkdir()
    Path("sizes/large.yaml").write_text("defaults: [../base]\nnum_envs: 2\nmax_iterations: 5")
    Path("seeded.yaml").write_text("defaults: [base]\nseeds: 7")
    for defaults, size in (("sizes/large, seeded, _self_", 3), ("_self_, sizes/large, seeded.yaml", 2)):
        file.write_text(f"defaults: [{defaults}]\nnum_envs: 3")
        expected = f"--seed 7 --max_iterations 5 --num_envs {size} env.size={size}"
        assert read_runs(file, [])[0].arguments[4:] == expected.split()


def nine_times_the_line_before(line, item):
    return "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {line % ', '.join([item % n] * 9)}\n" for n in range(10))


TOO_LARGE = {
    "aliases": (nine_times_the_line_before("[%s]", "*a%d"), "more than 10,000 values"),
    "merges": (nine_times_the_line_before("{<<: [%s]}", "*a%d"), "more than 10,000 values"),
    "references": (nine_times_the_line_before("'%s'", "${a%d}"), "more than 10,000 values"),
    "relative references": (nine_times_the_line_before("[%s]", "'${..a%d}'"), "more than 10,000 values"),
    "an alias in itself": ("tasks: &a [*a]", "30 levels"),
    "nesting": ("tasks: " + "[" * 5000, "30 levels"),
    "bytes": ("#" * 100_001, "at most 100,000 bytes"),
    "runs": (f"tasks: {[f't{n}' for n in range(1000)]}\nseeds: {list(range(1000))}", "more than 10,000 runs"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_file_past_a_limit_is_refused(file, name, capsys):
    content, expected = TOO_LARGE[name]
    file.write_text(content)
    assert main(["sweep", str(file)]) == 2
    assert expected in capsys.readouterr().err


def test_variants_defaults_and_the_command_line_stack(file):
    Path("base.yaml").write_text(FILE)
    file.write_text(
        "defaults: [base, _self_]\nseeds: [1, 0]\nvariants:\n  default:\n"
        "  it's big: {algorithms: epo, max_iterations: 7, overrides: {agent.actor.hidden_dims: [8, 4]}}"
    )
    runs = read_runs(file, ["overrides.presets=cpu"])
    assert [str(run.folder) for run in runs] == [
        f"Anymal/{label}/seed_{seed}" for seed in (0, 1) for label in ("sapg", "epo_it's big")
    ]
    assert runs[1].arguments[6:] == [
        *("--max_iterations", "7", "agent.algorithm.learning_rate=0.0001"),
        *("agent.actor.hidden_dims=[8, 4]", "presets=cpu"),
    ]


@pytest.mark.parametrize(
    ("key", "override"),
    [
        ("num_envs", "env.scene.num_envs"),
        *((key, "agent.max_iterations") for key in ("max_iterations", "max_env_steps")),
    ],
)
def test_a_variant_wins_whether_it_uses_the_key_or_the_override(file, key, override):
    for base, variant, expected in (
        (f"{key}: 64", f"overrides: {{{override}: 128}}", [f"{override}=128"]),
        (f"overrides: {{{override}: 64}}", f"{key}: 128", [f"--{key}", "128"]),
    ):
        file.write_text(f"tasks: a\n{base}\nvariants:\n  big:\n    {variant}")
        assert read_runs(file, [])[0].arguments[6:] == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("seeds", "seed", "seed is not a key of an experiment file. Did you mean 'seeds'"),
        ("[3]", "1, 2", "seeds must be a whole number, not '1, 2'"),
        ("[3]", "[3, 3]", "Anymal/sapg/seed_3 twice"),
        ("[3]", "[0, -1]", "seeds must be at least 0"),
        ("[3]", "1:5", "YAML reads 1:5 as 65"),
        ("[3]", "[007, 010]", "YAML reads 010 as 8"),
        ("agent.algorithm.learning_rate: 0.0001", "agent.seed: 7", "Use the key 'seeds'"),
        ("200000", "5\nnum_envs: 64\nflags: [env.scene.num_envs=128]", "contradicts --num_envs 64"),
        ("[3]", "[]", "seeds is empty"),
        ("[3]", "[3", "line 4"),
        ("[3]", "[3]\nseeds: 4", "duplicate key seeds"),
        ("  agent", "\tagent", "line 6"),
        ("200000", "200k", "max_env_steps must be a whole number"),
        ("200000", "'200000'", "Leave the quotes out"),
        ("200000", "${budget}", "max_env_steps"),
        ("200000", "5\nmax_iterations: 5", "contradicts"),
        ("tasks: [Isaac-SAPG-Anymal]", "", "has no tasks"),
        ("tasks", "defaults: [missing]\ntasks", "missing"),
        ("tasks", "flags: [--seed, 1]\ntasks", "cannot hold --seed"),
        ("tasks", "variants: {a/b: }\ntasks", "cannot name a folder"),
        ("tasks", "variants: {a: {agent.seed: 1}}\ntasks", "variants.a.agent.seed is not a key"),
        ("tasks", "variants:\n  64: {num_envs: 64}\n  64: {num_envs: 8}\ntasks", "line 3: duplicate key 64"),
        ("tasks", "variants: {64: , '64': }\ntasks", "duplicate key 64"),
        ("tasks", "variants: {0.1: , 0.10: }\ntasks", "duplicate key 0.10"),
        ("tasks", "variants: {on: }\ntasks", "Quote it"),
        ("tasks", "defaults: [my study]\ntasks", "in a circle"),
        ("tasks", "defaults: [size: small]\ntasks", "defaults must list files"),
        ("tasks", "num_envs: 1e9\ntasks", "Lower --num_envs to under"),
        ("200000", "${max_env_steps}", "refer to themselves"),
        (FILE, "- a list", "key: value"),
        (FILE, "", "has no tasks"),
        ("[sapg]", "[sapg, spag]", "run Anymal/spag/seed_3: --algo cannot be 'spag'"),
        ("Anymal]", "Anymal, Isaac-SAPG-Trow]", "Did you mean 'Isaac-SAPG-Throw'"),
        ("learning_rate", "learning_rat", "Did you mean 'learning_rate'"),
        ("tasks", "device: cuda:99\ntasks", "was asked for"),
    ],
)
def test_a_mistake_anywhere_is_named_before_anything_starts(file, old, new, expected, capsys):
    file.write_text(FILE.replace(old, new))
    assert main(["sweep", str(file)]) == 2
    message = capsys.readouterr().err.strip()
    assert expected in message
    assert file.name in message
    assert os.listdir() == [file.name]


@pytest.mark.integration
def test_a_student_for_a_gpu_is_checked_on_a_machine_without_one(file, capsys):
    file.write_text("tasks: Isaac-SAPG-Anymal\nalgorithms: distill\ndevice: cuda\nflags: [--teacher, pretrained]")
    assert main(["sweep", str(file), "--dry_run"]) == 0
    assert "1 to do" in capsys.readouterr().out


@pytest.mark.integration
def test_the_shipped_files_are_valid(file, capsys):
    sizes = {"epo_table1": 8 * 10, "epo_population": 4, "epo_crossover": 3, "epo_scaling": 4, "cpo_table1": 6 * 4}
    sizes |= {"cpo_franka_locomotion": 4 * 4, "cpo_temperature": 2 * 5, "cpo_components": 2 * 3, "cpo_entropy": 3 * 2}
    runs = {name: 5 * size for name, size in sizes.items()}
    runs |= {"small": 4, "cpu_anymal": 6 * 3, "cpu_temperature": 6, "cpu_parkour": 1, "cpu_off_policy": 5}
    runs |= {"pendulum": 6 * 3, "toy": 7 * 8 * 10, "toy_scaling": 2 * 3 * 4 * 7, "toy_early": 7 * 10}
    runs |= {"hand": 3 * 3 + 2, "cpu_hand": 3 * 3, "hand_unaided": 2}
    assert {path.stem for path in ROOT.glob("config/*.yaml")} == {"paper", *runs}
    for name, count in runs.items():
        assert main(["sweep", str(ROOT / f"config/{name}.yaml"), "--dry_run"]) == 0
        lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("new ")]
        assert len(lines) == count
        assert all(("--device cuda presets=paper" in line) is (name in (*sizes, "hand_unaided")) for line in lines)
    assert not os.listdir()


@pytest.mark.integration
def test_runs_are_signalled_resumed_and_skipped(file, capfd):
    file.write_text("tasks: Toy-Trap\nalgorithms: [sapg, stock]\nnum_envs: 8\nmax_iterations: 2\ndevice: cpu")
    command = ["sweep", str(file), "--output", 'it\'s "$HOME"']
    ours, stock = (Path(command[-1], "Toy-Trap", algo, "seed_0") for algo in ("sapg", "stock"))
    endless = [sys.executable, ROOT / "scripts/sweep.py", *command[1:], "algorithms=sapg", "max_iterations=1e6"]
    with subprocess.Popen(endless) as process:
        while not (ours / "model_0.pt").exists() and process.poll() is None:
            time.sleep(0.1)
        assert main([*command, "--dry_run"]) == 0
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 75
    assert "1 running, 1 to do" in capfd.readouterr().out

    total = len(logged_steps(ours)) + 1
    command.append(f"max_iterations={total}")
    assert main([*command, "--jobs", "2"]) == 0
    assert logged_steps(ours) == logged_steps(stock) == list(range(total))
    assert "class_name: PPO" in (stock / "params/agent.yaml").read_text()
    assert main(command) == 0
    assert "2 finished, 0 running, 0 to do" in capfd.readouterr().out
    assert main([*command, "num_envs=9"]) == 2
    assert "num_envs was 8 and is now 9" in capfd.readouterr().err


@pytest.mark.integration
def test_a_folder_of_runs_is_evaluated_in_one_simulator(file, capfd):
    ours, stock = (
        shutil.copytree(ROOT / f"tests/fixtures/format_3/anymal_{algo}", Path("runs", algo))
        for algo in ("sapg", "stock")
    )
    evaluate = ["evaluate", "--num_envs", "2", "env.episode_length_s=0.2", "--checkpoint"]
    assert main([*evaluate, "runs"]) == 0
    assert capfd.readouterr().out.count("Starting the simulator") == 1
    assert main([*evaluate, str(stock)]) == 0
    other, together, alone = (
        json.loads(file.read_text())["policies"]["0"]["return"]["mean"]
        for run in (ours, stock)
        for file in sorted(run.glob("evaluations/*"))
    )
    assert other != together == pytest.approx(alone, rel=1e-3)
    assert main([*evaluate, "runs", "--output", "a.json"]) == 2
    assert main([*evaluate, "runs", "--task", "Isaac-SAPG-Throw"]) == 2
