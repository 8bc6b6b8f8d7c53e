import json
import subprocess
import sys

import pytest

from isaaclab_sapg.cli import main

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
        "kuka",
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
    stock, ours = json.loads((tmp_path / "a.json").read_text())["learner"]
    ratio = (ours["rollout_s"] + ours["update_s"]) / (stock["rollout_s"] + stock["update_s"])
    assert (stock["time_over_stock"], ours["time_over_stock"]) == pytest.approx((1, ratio))
    assert ours["peak_MB"] > 4 * 4 * 4, "four million weights, their gradients and two moments"
    assert f" {ratio:.2f} |" in output


@pytest.mark.integration
def test_backends_are_listed_side_by_side(tmp_path):
    options = ["--num_envs", "2", "--num_steps", "2", "--backends", "mujoco_cpu,newton_mjwarp", "--device", "cpu"]
    assert main(["benchmark", "physics", *options, "--output", str(tmp_path / "a.json")]) == 0
    native, warp = json.loads((tmp_path / "a.json").read_text())["physics"]
    assert (native["physics"], warp["physics"]) == ("mujoco_cpu", "newton_mjwarp")
    assert native["over_newton_mjwarp"] == pytest.approx(native["steps/s"] / warp["steps/s"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lerner", "Did you mean 'learner'"),
        ("--shapes hands", "Did you mean 'hand'"),
        ("--backends mujoco", "mujoco_cpu"),
        ("learner --num_envs 100", "128 policies cannot train"),
        ("learner env.decimation=1", "no effect outside the physics benchmark"),
        ("learner agent.algorithm.micro_batch=8", "Did you mean 'micro_batch_size'"),
        ("--output /no/such/folder/a.json", "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_anything_is_measured(arguments, message, capsys):
    assert main(["benchmark", *arguments.split()]) == 2
    output = capsys.readouterr()
    assert message in output.err
    assert "Measuring" not in output.out
