"""Files that a release wrote must open in every later one. Add a folder for a new format, and never change one."""

import pkgutil
import shutil
from pathlib import Path

import pytest
import torch
from tensordict import TensorDict

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.cli import main
from isaaclab_sapg.ensemble.state.formats import FORMAT_VERSION
from isaaclab_sapg.runs.description import read_settings
from tests.support.logs import logged_steps
from tests.support.toy import ToyEnv

SHIFT = "agent.algorithm.advantage_shift=all"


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


def test_a_checkpoint_of_pbt_acts_as_recorded_and_resumes(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "fixtures/format_2/pbt", tmp_path / "copy")
    recorded = torch.load(folder / "model_3.pt", weights_only=True)["infos"]
    runner = EnsembleRunner(ToyEnv(), recorded["cfg"], folder)
    assert runner.resume() == 4
    obs = TensorDict({"policy": recorded["observations"]}, [len(recorded["observations"])])
    torch.testing.assert_close([runner.get_inference_policy(policy_id=i)(obs) for i in range(2)], recorded["actions"])
    assert [learner.cfg.gamma for learner in runner.alg.learners] == recorded["gammas"] != [0.9, 0.9]
    runner.learn(1)


@pytest.mark.integration
def test_a_run_folder_is_played_evaluated_resumed_and_reported(folder, capsys):
    run = folder / "reorient"
    play = ["play", "--checkpoint", str(run), "--num_envs", "2", "--num_steps", "2"]
    evaluate = ["evaluate", "--checkpoint", str(run), "--num_envs", "2", "env.episode_length_s=0.1"]
    resume = "train --task Isaac-SAPG-Reorient --num_envs 8 --device cpu agent.actor.rnn_hidden_dim=2"
    resume = [*resume.split(), "agent.actor.hidden_dims=[4]", "--max_iterations", "2", "--run_dir", str(run)]
    # A correction excuses only the defaults that it changed, and only where the user leaves them alone.
    for change in ("env.scene.robot.actuators.hand.stiffness=3.0", "env.rewards.reach=1", SHIFT):
        assert main([*resume, change]) == 2
        assert f"another experiment: {change.partition('=')[0]} was" in capsys.readouterr().err
    for command, notices in ((play, 1), (evaluate, 1), (resume, 1), (play, 0), (resume, 0)):
        assert main(command) == 0
        assert capsys.readouterr().out.count("physics has been corrected since") == notices
    assert logged_steps(run) == [0, 1]
    assert [read_settings(run)[f"env.{aid}"] for aid in ("palm_control", "shaping")] == [None, None]
    assert read_settings(run)["agent.algorithm.advantage_shift"] == "nothing"
    assert torch.load(run / "model_1.pt")["ensemble_cfg"]["algorithm"]["advantage_shift"] == "nothing"
    assert main(["report", str(run), "--output", str(folder / "report.html")]) == 0
    assert ">finished, resumed" in (folder / "report.html").read_text()


@pytest.mark.integration
@pytest.mark.parametrize(
    "name",
    [
        "baselines.pbt.population:Population",
        "ensemble.algorithm:Ensemble",
        "physics.mjwarp:NewtonCheckedMJWarpManager",
        "physics.mujoco_cpu:NewtonMuJoCoCpuManager",
        "robots.spawner:spawn_robot",
        "tasks.common.ground:spawn_ground",
        "tasks.parkour.course:Course",
    ],
)
def test_the_names_in_saved_configs_are_where_they_were(name):
    """Resuming compares them as text, and users' own configs hold them."""
    found = pkgutil.resolve_name(f"isaaclab_sapg.{name}")
    assert f"{found.__module__}:{found.__name__}" == f"isaaclab_sapg.{name}"
