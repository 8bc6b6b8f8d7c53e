"""A user's package adds an algorithm."""

import shutil
import subprocess
import sys

import pytest
from rsl_rl.algorithms import PPO

import isaaclab_sapg
from isaaclab_sapg import EnsembleRunner, register_algorithm, to_ensemble
from isaaclab_sapg.cli import main
from tests.support.processes import ROOT
from tests.support.toy import ToyEnv, action_error, make_runner, plain, ppo_cfg

pytestmark = pytest.mark.usefixtures("own_registry")


@pytest.fixture
def reinforce(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/reinforce")
    register_algorithm("reinforce", "sapg_reinforce.learner:Reinforce")
    yield
    sys.modules.pop("sapg_reinforce", None)


def test_a_learner_learns_resumes_and_has_its_settings_checked(reinforce, tmp_path):
    def build(**keys):
        return make_runner("reinforce", env=ToyEnv(256), log_dir=tmp_path, learning_rate=0.02, gamma=0.0, **keys)

    first = build()
    before = action_error(first.get_inference_policy())
    first.learn(30)
    assert action_error(first.get_inference_policy()) < before / 4
    second = build()
    assert second.resume() == 30
    assert plain(second.alg.save_state()) == plain(first.alg.save_state())
    with pytest.raises(ValueError, match=r"There is no setting algorithm\.clip_param"):
        build(clip_param=0.1)
    with pytest.raises(ValueError, match=r"algorithm\.gamma must be at most 1"):
        to_ensemble(ppo_cfg(), "reinforce", gamma=2)
    with pytest.raises(ValueError, match="sapg cannot start from a checkpoint of reinforce"):
        make_runner().load(tmp_path / "model_29.pt")
    with pytest.raises(ValueError, match="the algorithm was 'reinforce' and is now 'sapg'"):
        make_runner(env=ToyEnv(256), log_dir=tmp_path).resume()


class Patient(PPO):
    def update(self):
        return super().update() | {"patience": 1.0}


def test_a_subclass_of_rsl_rls_ppo_runs_as_it_is(monkeypatch):
    monkeypatch.setitem(sys.modules, "patient", sys.modules[__name__])
    register_algorithm("patient", "patient:Patient", defaults={"algorithm.gamma": 0.5})
    runner = EnsembleRunner(ToyEnv(), to_ensemble(ppo_cfg(), "patient"))
    runner.learn(1)
    assert (type(runner.alg.ppo), runner.alg.gamma, runner.alg.save()["algo"]) == (Patient, 0.5, "patient")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [(("cpo",), "already"), (("../x",), "lower-case letters"), (("mine", Patient), "as text")],
)
def test_a_bad_registration_is_refused(arguments, error):
    with pytest.raises(ValueError, match=error):
        register_algorithm(*arguments)


def test_a_checkpoint_records_its_algorithm_version_and_whole_config():
    cfg = to_ensemble(ppo_cfg(), "cpo") | {"logger": {"class_name": "Mine", "api_key": "secret"}}
    saved = EnsembleRunner(ToyEnv(), cfg).alg.save()
    assert "coupling" not in cfg["algorithm"]
    assert (saved["algo"], saved["package_version"]) == ("cpo", isaaclab_sapg.__version__)
    config = saved["config"]
    assert (config["algorithm"]["coupling"]["beta"], config["num_steps_per_env"]) == (0.001, 8)
    assert config["logger"]["api_key"] == "<hidden>"


@pytest.mark.integration
def test_an_installed_learner_works_in_every_command(tmp_path, monkeypatch, capsys):
    package, site = shutil.copytree(ROOT / "examples/reinforce", tmp_path / "package"), tmp_path / "site"
    options = ["--no-deps", "--python", sys.executable, "--target", site]
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", *options, package], check=True)
    monkeypatch.syspath_prepend(site)
    monkeypatch.delitem(sys.modules, "sapg_reinforce", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.chdir(tmp_path)
    sizes = "max_iterations: 2\nnum_envs: 8\ndevice: cpu"
    (tmp_path / "mine.yaml").write_text(f"tasks: Toy-Trap\nalgorithms: reinforce\n{sizes}")
    assert main(["sweep", "mine.yaml"]) == 0
    run = tmp_path / "logs/sweeps/mine/Toy-Trap/reinforce/seed_0"
    assert main(["train", "--task", "Toy-Trap", "--run_dir", str(run), "--max_iterations", "3"]) == 0
    assert "Resuming after iteration 2: reinforce" in capsys.readouterr().out
    assert main(["evaluate"]) == main(["play", "--num_envs", "1", "--num_steps", "1"]) == 0
    assert sorted(file.name for file in run.glob("exported/*")) == ["policy.onnx", "policy.pt"]
    assert main(["report", "logs/sweeps/mine", "--evaluated"]) == 0
    assert ",reinforce," in (tmp_path / "report_files/summary.csv").read_text()
