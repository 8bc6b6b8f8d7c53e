import csv
import json

import imageio.v3 as iio
import pytest
import torch

from isaaclab_sapg.cli import main
from isaaclab_sapg.runs.stored import read_manifest
from tests.support.sim import REORIENT

pytestmark = pytest.mark.integration

SHORT = ["--num_envs", "8", "--device", "cpu", "--max_iterations", "2", "env.episode_length_s=0.2"]


def test_policies_are_scored_alike_and_filmed_side_by_side(tmp_path, monkeypatch, capsys):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    changing = ["env.curriculum.interval=8", "env.curriculum.required_successes=0"]
    assert main(["train", "--task", REORIENT, *SHORT, "--run_dir", str(tmp_path), *changing]) == 0
    command = ["evaluate", "--headless", "--num_envs", "3", "--episodes", "2"]  # The latest run lies outside logs/.
    video = ["--video", "--video_length", "30", "env.video_camera.resolution=[160,120]"]
    assert main([*command, "--policy_id", "4,0", *video]) == 0
    assert "policy 0 (leader) successes 0.00 ± 0.00  return" in capsys.readouterr().out
    assert main([*command, "env.curriculum.initial_tolerance=9"]) == 0
    first, loose = (json.loads((tmp_path / f"evaluations/model_1_{n}.json").read_text()) for n in (1, 2))

    assert first["tolerance"] == pytest.approx(0.075 * 0.9**4)
    assert list(first["policies"]) == ["4", "0"]
    assert first["policies"]["0"]["length"]["values"] == [[11, 11]] * 3
    assert first["policies"]["0"]["return"] != first["policies"]["4"]["return"]
    assert loose["tolerance"] == 9
    successes, lengths = (loose["policies"]["0"][name]["values"] for name in ("successes", "length"))
    assert successes == lengths  # At that tolerance, every step is a success.
    frames = iio.imread(tmp_path / "evaluations/model_1_1.mp4").astype(int)
    assert frames.shape == (15, 120, 320, 3)
    assert abs(frames[0, 30:, :160] - frames[0, 30:, 160:]).mean() < 3  # The same start, below the labels.

    assert main([*command, "--output", str(tmp_path / "alone.json"), "--tolerance", str(first["tolerance"] / 2)]) == 0
    assert json.loads((tmp_path / "alone.json").read_text())["tolerance"] == first["tolerance"] / 2
    alone = json.loads((tmp_path / "alone.json").read_text())["policies"]["0"]["return"]["mean"]
    assert alone == pytest.approx(first["policies"]["0"]["return"]["mean"], rel=1e-3)


def test_a_stock_run_is_resumed_evaluated_played_reported_and_tuned_on_as_an_ensemble(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    train = ["train", "--task", "Isaac-SAPG-Anymal", "--algo", "stock", *SHORT, "agent.actor.hidden_dims=[9]"]
    assert main([*train, "--run_dir", "run", "--max_iterations", "1"]) == 0
    assert main([*train, "--run_dir", "run"]) == 0
    assert "Resuming after iteration 1: stock" in capsys.readouterr().out
    assert main(["evaluate", "--checkpoint", "run", "--num_envs", "2", "--stochastic"]) == 0
    results = json.loads((tmp_path / "run/evaluations/model_1_1.json").read_text())["policies"]["0"]
    assert results["length"]["mean"] <= 10
    assert main(["evaluate", "--checkpoint", "run", "--tolerance", "1"]) == 2
    assert "no success tolerance" in capsys.readouterr().err
    assert main(["play", "--checkpoint", "run", "--num_envs", "1", "--num_steps", "2"]) == 0
    assert (tmp_path / "run/exported/policy.onnx").is_file()
    assert main(["report", "run", "--evaluated"]) == 0
    (row,) = csv.DictReader((tmp_path / "report_files/runs.csv").read_text().splitlines())
    assert [row[key] for key in ("task", "group", "env_steps", "status")] == [
        train[2],
        "stock",
        "384",
        "finished, resumed",
    ]
    assert float(row["final"]) == pytest.approx(results["return"]["mean"])

    still = ["agent.algorithm.schedule=fixed", "agent.algorithm.learning_rate=1e-30", "--max_iterations", "1"]
    assert main([*train, *still, "--algo", "cpo", "--checkpoint", "run", "--run_dir", "tuned"]) == 0
    assert main(["play", "--checkpoint", "tuned", "--policy_id", "3", "--num_envs", "1", "--num_steps", "1"]) == 0
    assert read_manifest(tmp_path / "tuned").start == str(tmp_path / "run/model_1.pt")
    stock, follower = (
        torch.load(name)["actor_state_dict"] for name in ("run/model_1.pt", "tuned/exported/policy_3_rsl_rl.pt")
    )
    for key in ("mlp.0.weight", "mlp.0.bias", "distribution.log_std_param"):
        torch.testing.assert_close(follower[key], stock[key])
