"""Files that a release wrote must open in every later one. Add a folder for a new format, and never change one."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from tensordict import TensorDict

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.algorithms.learner import assign_envs
from isaaclab_sapg.cli import main
from isaaclab_sapg.core.trees import without
from isaaclab_sapg.envs.toy.classic import Trap
from isaaclab_sapg.experiments.report.runs import find_runs
from isaaclab_sapg.runs.checkpoints import read_checkpoint
from isaaclab_sapg.runs.migrations import FORMAT_VERSION, upgraded_agent, upgraded_env
from isaaclab_sapg.runs.pretrained import SHIPPED
from isaaclab_sapg.runs.stored import read_configs, read_settings
from tests.support.logs import logged_steps
from tests.support.toy import ToyEnv

FIXTURES = Path(__file__).parent / "fixtures"
ALGORITHMS = ["ppo", "sapg", "epo", "cpo", "ecpo", "pbt", "stock"]
RUNS = [(version, algo) for version in range(2, FORMAT_VERSION + 1) for algo in ALGORITHMS]
NETWORKS = [(version, network) for version in (1, 2) for network in ("mlp", "lstm")]


def copied(tmp_path, version, name):
    return shutil.copytree(FIXTURES / f"format_{version}" / name, tmp_path / name)


def answers(policy, observations):
    with torch.no_grad():
        return torch.stack([policy(TensorDict({"policy": obs}, [len(obs)])) for obs in observations])


def recorded_in(folder):
    """The checkpoint's `infos` holds its config, observations, and what every policy answered to them."""
    recorded = torch.load(folder / "model_3.pt", weights_only=True)["infos"]
    return recorded | {"cfg": upgraded_agent(recorded["cfg"])}


@pytest.mark.parametrize(("version", "network"), NETWORKS)
def test_a_checkpoint_acts_as_recorded_and_resumes(tmp_path, version, network):
    recorded = recorded_in(folder := copied(tmp_path, version, network))
    runner = EnsembleRunner(ToyEnv(), recorded["cfg"], folder)
    assert runner.resume() == 4
    for policy_id, expected in enumerate(recorded["actions"]):
        policy = runner.get_inference_policy(policy_id=policy_id)
        torch.testing.assert_close(answers(policy, recorded["observations"]), expected)
    assert runner.alg.evolution.generation == recorded["generation"] > 0
    runner.learn(1)
    assert (folder / "model_4.pt").is_file()


def test_a_program_resumes_a_run_of_format_1_with_that_releases_defaults(tmp_path, capsys):
    """Its checkpoint has no `advantage_shift`, and does not say which policy drives which environment."""
    cfg = recorded_in(folder := copied(tmp_path, 1, "mlp"))["cfg"]
    del cfg["algorithm"]["advantage_shift"]
    env = ToyEnv()
    env.scene = SimpleNamespace(terrain=SimpleNamespace(terrain_types=torch.arange(24) // 6))
    runner = EnsembleRunner(env, cfg, folder)
    by_terrain = runner.alg.policy_ids.clone()
    assert runner.alg.advantage_shift == "all"
    runner.resume()
    assert runner.alg.advantage_shift == runner.cfg["algorithm"]["advantage_shift"] != "all"
    assert "goes on as it was saved, with algorithm.advantage_shift=" in capsys.readouterr().out
    shuffled = assign_envs(24, runner.alg.num_policies)
    assert not torch.equal(shuffled, by_terrain)
    for table in (runner.alg.policy_ids, runner.alg.storage.policy_ids_cpu, runner.alg.storage.policy_ids[-1]):
        assert torch.equal(table, shuffled)

    cfg["algorithm"]["advantage_shift"] = "all"
    with pytest.raises(ValueError, match=r"algorithm\.advantage_shift was"):
        EnsembleRunner(env, cfg, folder).resume()


def test_a_checkpoint_of_pbt_acts_as_recorded_and_resumes(tmp_path):
    recorded = recorded_in(folder := copied(tmp_path, 2, "pbt"))
    runner = EnsembleRunner(ToyEnv(), recorded["cfg"], folder)
    assert runner.resume() == 4
    obs = TensorDict({"policy": recorded["observations"]}, [len(recorded["observations"])])
    torch.testing.assert_close([runner.get_inference_policy(policy_id=i)(obs) for i in range(2)], recorded["actions"])
    assert [learner.cfg.gamma for learner in runner.alg.learners] == recorded["gammas"] != [0.9, 0.9]
    runner.learn(1)


class AnymalSized(ToyEnv):
    num_actions = 12

    def get_observations(self):
        return TensorDict({"policy": torch.zeros(self.num_envs, 48)}, [self.num_envs])


@pytest.mark.parametrize(("version", "algo"), RUNS)
def test_each_algorithms_run_names_it_and_acts_as_recorded(version, algo):
    run = FIXTURES / f"format_{version}" / f"anymal_{algo}"
    recorded, cfg = torch.load(run / "recorded.pt"), read_configs(run)["agent"]
    runner = EnsembleRunner(AnymalSized(12), cfg)
    for name in ("best.pt", "model_1.pt"):
        assert read_checkpoint(run / name)["algo"] == cfg["algo"] == algo
        runner.load(run / name)
    assert runner.alg.num_policies == len(recorded["actions"])
    for policy_id, expected in enumerate(recorded["actions"]):
        policy = runner.get_inference_policy(policy_id=policy_id)
        torch.testing.assert_close(answers(policy, recorded["observations"]), expected)


def first_command(run):
    request = json.loads((run / "run.json").read_text())["metadata"]["request"]
    flags = [f"--{key}={request[key]}" for key in ("task", "algo", "num_envs") if request[key]]
    return ["train", *flags, *request["overrides"], "--device", "cpu", "--run_dir", str(run)]


@pytest.mark.integration
@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_each_algorithms_run_is_evaluated_resumed_and_reported(tmp_path, version, capsys):
    runs = [copied(tmp_path, version, f"anymal_{algo}") for algo in ALGORITHMS]
    assert main(["evaluate", "--checkpoint", str(tmp_path), "--num_envs", "2", "--policy_id", "all"]) == 0
    for run in runs:
        assert len(list(run.glob("evaluations/*.json"))) == 1
        assert main([*first_command(run), "--max_iterations", "3"]) == 0
        assert logged_steps(run) == [0, 1, 2]
    assert "[WARNING]" not in capsys.readouterr().out
    found = {run.folder.name: (run.algo, run.status, bool(run.births)) for run in find_runs([tmp_path], None)}
    assert found == {
        f"anymal_{algo}": (algo, "finished, resumed", algo in ("epo", "ecpo", "pbt")) for algo in ALGORITHMS
    }


@pytest.mark.integration
@pytest.mark.parametrize("version", [1, 2])
def test_a_run_from_before_a_correction_is_played_resumed_and_reported(tmp_path, version, capsys):
    run = copied(tmp_path, version, "reorient")
    play = ["play", "--checkpoint", str(run), "--num_envs", "2", "--num_steps", "2"]
    resume = [*first_command(run), "--max_iterations", "2"]
    # A correction excuses only the defaults that it changed, and only where the user leaves them alone.
    stiffness, shift = "env.scene.robot.actuators.hand.stiffness=3.0", "agent.algorithm.advantage_shift=all"
    for change in (stiffness, "env.rewards.reach=1", shift):
        assert main([*resume, change]) == 2
        assert f"another experiment: {change.partition('=')[0]} was" in capsys.readouterr().err
    for command, notices in ((play, 1), (resume, 1), (resume, 0)):
        assert main(command) == 0
        output = capsys.readouterr().out
        assert (output.count("physics has been corrected since"), output.count("[WARNING]")) == (notices, 0)
    assert logged_steps(run) == [0, 1]
    settings = read_settings(run)
    assert [settings[f"env.{aid}"] for aid in ("palm_control", "shaping", "compact_observations")] == [
        None,
        None,
        False,
    ]
    former = {"advantage_shift": "nothing", "latent_init_std": 1, "pool_std_gradients": False}
    assert {key: settings[f"agent.algorithm.{key}"] for key in former} == former
    assert torch.load(run / "model_1.pt")["config"]["algorithm"]["advantage_shift"] == "nothing"
    assert main(["report", str(run), "--output", str(tmp_path / "report.html")]) == 0
    assert ">finished, resumed" in (tmp_path / "report.html").read_text()


def test_a_franka_run_from_before_the_aids_keeps_its_observations():
    today = read_configs(SHIPPED / "Isaac-SAPG-FrankaStack")["env"]
    aids = ("compact_observations", "teacher")
    assert [today[aid] for aid in aids] == [True, True]
    assert [upgraded_env(without(today, aids))[aid] for aid in aids] == [False, False]


@pytest.mark.parametrize("algo", ["sac", "pql", "flash_sac", "cem_rl", "distill"])
def test_an_off_policy_run_or_a_student_acts_as_recorded_and_resumes(tmp_path, algo, capsys):
    run = copied(tmp_path, 3, f"toy_{algo}")
    recorded, runner = torch.load(run / "recorded.pt"), EnsembleRunner(Trap(4, 0), read_configs(run)["agent"])
    runner.load(run / "model_1.pt")
    torch.testing.assert_close(answers(runner.get_inference_policy(), recorded["observations"]), recorded["actions"])
    assert main(["train", "--task", "Toy-Trap", "--device", "cpu", "--run_dir", str(run), "--max_iterations", "3"]) == 0
    assert logged_steps(run, "Ensemble/env_steps") == [0, 1, 2]
    assert "[WARNING]" not in capsys.readouterr().out
