"""Files that a release wrote must open in every later one. Add a folder for a new format, and never change one."""

import shutil
from pathlib import Path

import pytest
import torch
from tensordict import TensorDict

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.cli import main
from isaaclab_sapg.ensemble.checkpoint import FORMAT_VERSION
from tests.support.logs import logged_steps
from tests.support.toy import ToyEnv


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / f"fixtures/format_{request.param}", tmp_path / "copy")


@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_a_checkpoint_acts_as_recorded_and_resumes(folder, network):
    """Each checkpoint's `infos` holds its config, observations, and what every policy answered to them."""
    recorded = torch.load(folder / network / "model_3.pt", weights_only=True)["infos"]
    runner = EnsembleRunner(ToyEnv(), recorded["cfg"], folder / network)
    assert runner.resume() == 4
    for policy_id, expected in enumerate(recorded["actions"]):
        policy = runner.get_inference_policy(policy_id=policy_id)
        actions = torch.stack([policy(TensorDict({"policy": obs}, [len(obs)])) for obs in recorded["observations"]])
        torch.testing.assert_close(actions, expected)
    assert runner.alg.evolution.generation == recorded["generation"] > 0
    runner.learn(1)
    assert (folder / network / "model_4.pt").is_file()


@pytest.mark.integration
def test_a_run_folder_is_evaluated_resumed_and_reported(folder):
    run = folder / "reorient"
    assert main(["evaluate", "--checkpoint", str(run), "--num_envs", "2", "env.episode_length_s=0.1"]) == 0
    command = "train --task Isaac-SAPG-Reorient --num_envs 8 --device cpu agent.actor.rnn_hidden_dim=2"
    assert main([*command.split(), "agent.actor.hidden_dims=[4]", "--max_iterations", "2", "--run_dir", str(run)]) == 0
    assert logged_steps(run) == [0, 1]
    assert main(["report", str(run), "--output", str(folder / "report.html")]) == 0
    assert "finished, resumed<" in (folder / "report.html").read_text()
