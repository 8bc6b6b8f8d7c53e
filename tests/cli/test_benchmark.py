import json
import subprocess
import sys
from argparse import Namespace

import pytest

from isaaclab_sapg.cli import main
from isaaclab_sapg.experiments.benchmark.arithmetic import count_operations
from isaaclab_sapg.experiments.benchmark.contestants import Shape, train_cfg
from isaaclab_sapg.experiments.benchmark.training import Stopwatch, _budget

WITHOUT_SIMULATOR = """
import sys
sys.modules.update(dict.fromkeys(["isaaclab", "isaaclab_tasks", "warp", "newton", "gymnasium", "scipy", "yaml"]))
from isaaclab_sapg.cli import main
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.integration
def test_the_learner_is_measured_without_a_simulator(tmp_path):
    options = [
        "--shapes",
        "hand",
        "--num_envs",
        "12",
        "--learners",
        "stock,cpo",
        "--iterations",
        "1",
        "--device",
        "cpu",
    ]
    command = [sys.executable, "-c", WITHOUT_SIMULATOR, "benchmark", *options, "--output", tmp_path / "a.json"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    stock, ours, limit = json.loads((tmp_path / "a.json").read_text())["learner"]
    ratio = (ours["rollout_s"] + ours["update_s"]) / (stock["rollout_s"] + stock["update_s"])
    assert (stock["time_over_stock"], ours["time_over_stock"]) == pytest.approx((1, ratio))
    assert ours["peak_MB"] > 4 * 4 * 0.5, "half a million weights, their gradients and two moments"
    assert f" {ratio:.2f} |" in output
    assert limit["time_over_stock"] == pytest.approx(ratio * ours["share_of_limit_%"] / 100)


@pytest.mark.parametrize("memory", [{}, {"class_name": "RNNModel", "rnn_hidden_dim": 32}])
def test_the_limit_counts_the_matrix_products(memory):
    shape = Shape(32, 32, {"class_name": "MLPModel", "hidden_dims": [32]} | memory, 4, 2, 1, 8)
    # The actor has two layers and the critic one, besides its output. An LSTM is worth eight.
    forward = 2 * 32 * 32 * (3 + 16 * bool(memory)) * 4 * 8
    counted = count_operations(shape, train_cfg(shape, "stock", {}), 8, "cpu")
    # The rollout is one pass. An epoch is three, less the gradient of the observations.
    assert 5 * forward < counted < 8 * forward


@pytest.mark.long
@pytest.mark.integration
def test_backends_are_listed_side_by_side(tmp_path):
    options = ["--num_envs", "2", "--num_steps", "2", "--backends", "mujoco_cpu,newton_mjwarp", "--device", "cpu"]
    assert main(["benchmark", "physics", *options, "--output", str(tmp_path / "a.json")]) == 0
    native, alone, warp = json.loads((tmp_path / "a.json").read_text())["physics"]
    assert (native["physics"], warp["physics"]) == ("mujoco_cpu", "newton_mjwarp")
    assert native["over_newton_mjwarp"] == pytest.approx(native["steps/s"] / warp["steps/s"])
    assert alone["physics"] == "MuJoCo alone"
    assert native["outside_MuJoCo_%"] == pytest.approx(100 * (1 - native["steps/s"] / alone["steps/s"]))


@pytest.mark.integration
def test_the_whole_loop_is_timed_beside_stock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--task", "Toy-Trap", "--num_envs", "12", "--iterations", "1", "--device", "cpu"]
    assert main(["benchmark", "train", *options, "--output", "a.json", "agent.algorithm.num_policies=3"]) == 0
    ours, stock = json.loads((tmp_path / "a.json").read_text())["train"]
    assert (ours["algo"], stock["algo"], ours["envs"]) == ("sapg", "stock", 12)
    assert ours["speed_over_stock"] == pytest.approx(ours["steps/s"] / stock["steps/s"])
    for row in (ours, stock):
        assert row["budget_steps"] == 100 * 16 * 2048, "whatever size ran"
        assert row["budget_hours"] * 3600 * row["steps/s"] == pytest.approx(row["budget_steps"])
        assert row["peak_MB"] > 100
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]


@pytest.mark.integration
def test_the_budget_is_the_papers_whatever_preset_runs():
    args = Namespace(task="Isaac-SAPG-Anymal", device="cpu")
    assert _budget(args, "sapg") == pytest.approx(5e9, rel=1e-3)
    assert _budget(args, "sac") == pytest.approx(5e9, rel=1e-3)


def test_the_stopwatch_gives_the_time_between_steps_to_the_learner():
    now = 0

    def step(seconds):
        nonlocal now
        now += seconds

    watch = Stopwatch(step, "cpu", warm_up_steps=2, timed_steps=4, clock=lambda: now)
    for simulator, learner in ((50, 1), (9, 40), (3, 1), (3, 3), (3, 1), (3, 3)):
        watch(simulator)
        now += learner
    with pytest.raises(StopIteration):
        watch(3)
    assert watch.figures(num_envs=10) == {"warm_up_s": 100, "steps/s": 2, "simulator_%": 60, "learner_%": 40}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lerner", "Did you mean 'learner'"),
        ("--shapes hands", "Did you mean 'hand'"),
        ("--backends mujoco", "mujoco_cpu"),
        ("learner --num_envs 100", "128 policies cannot train"),
        ("learner env.decimation=1", "no effect outside the physics benchmark"),
        ("learner agent.algorithm.micro_batch=8", "Did you mean 'micro_batch_size'"),
        ("train --algo sapg,epoo", "Did you mean 'epo'"),
        ("train --num_envs 512,4", "6 policies cannot train in 4"),
        ("train --backends physx", "no effect outside the physics benchmark"),
        ("train agent.max_iterations=3", "--iterations sets its length"),
        ("--algo cpo", "no effect outside the train benchmark"),
        ("--output /no/such/folder/a.json", "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_anything_is_measured(arguments, message, capsys):
    assert main(["benchmark", *arguments.split()]) == 2
    output = capsys.readouterr()
    assert message in output.err
    assert "Measuring" not in output.out
