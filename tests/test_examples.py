"""The programs in examples/, on the real task."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from isaaclab_sapg.cli import main
from tests.support.logs import logged

pytestmark = pytest.mark.integration

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_extension_trains_from_the_command_line_and_its_run_plays_without_it(tmp_path, monkeypatch):
    extension = [
        "agent.algorithm.extensions.smooth." + key for key in ("class_name=smoothness:Smoothness", "weight=50")
    ]
    train = ["train", "--task", "Isaac-SAPG-Anymal", "--num_envs", "12", "--max_iterations", "4", "--device", "cpu"]
    with monkeypatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        assert main([*train, *extension, "--run_dir", str(tmp_path)]) == 0
    losses = [value for _, value in logged(tmp_path, "Loss/smoothness")]
    assert 0 < losses[-1] < losses[1]
    monkeypatch.setitem(sys.modules, "smoothness", None)
    assert main(["play", "--checkpoint", str(tmp_path), "--num_envs", "1", "--num_steps", "1"]) == 0


@pytest.mark.long
def test_a_stock_checkpoint_is_tuned_as_an_ensemble_and_its_leader_distilled(tmp_path):
    def run(name, *arguments):
        subprocess.run([sys.executable, EXAMPLES / name, *arguments, "--num_envs", "12"], check=True)

    run("finetune.py", tmp_path, "--iterations", "2")
    assert logged(tmp_path / "cpo", "Ensemble/ess")[0] == (0, pytest.approx(1)), "all policies start as one"
    leader = torch.load(tmp_path / "policy_rsl_rl.pt")["actor_state_dict"]
    assert leader["obs_normalizer.count"] == 4 * 24 * 12

    run("distill.py", tmp_path / "policy_rsl_rl.pt", tmp_path / "student", "--iterations", "6")
    torch.testing.assert_close(torch.load(tmp_path / "student/model_5.pt")["teacher_state_dict"], leader)
    losses = [value for _, value in logged(tmp_path / "student", "Loss/behavior")]
    assert losses[-1] < losses[0]
