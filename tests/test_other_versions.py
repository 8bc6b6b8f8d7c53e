"""The learner beside other releases of rsl_rl than Isaac Lab's, and in mjlab."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from isaaclab_sapg.cli import main
from isaaclab_sapg.core import versions
from tests.support.logs import logged, metadata
from tests.support.processes import ROOT, finish, start
from tests.support.toy import EVERYTHING, make_runner, plain, weights


def train_resume_and_export(release, folder):
    assert version("rsl-rl-lib") == release
    for network in ("lstm", "mlp"):
        runner, resumed = (make_runner("ecpo", network, log_dir=Path(folder, network), **EVERYTHING) for _ in "ab")
        runner.learn(1)
        runner.learn(2)
        assert resumed.resume() == 3
        assert plain(weights(resumed)) == plain(weights(runner))
    resumed.export_policy_to_onnx(folder)


@pytest.mark.integration
@pytest.mark.parametrize("release", [versions.OLDEST, versions.NEWEST])
def test_both_ends_of_the_range(release, tmp_path):
    install = ["pip", "install", "--no-deps", "--python", sys.executable, "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "uv", *install, f"rsl-rl-lib=={release}"], check=True)
    path = os.pathsep.join((str(tmp_path / "site"), str(ROOT)))
    finish(start(train_resume_and_export, release, tmp_path, PYTHONPATH=path))
    assert len(logged(tmp_path / "lstm", "Ensemble/ess")) == 3
    assert metadata(tmp_path / "policy.onnx")["task"] == "ToyEnv"


@pytest.mark.parametrize("release", ["5.3.0", "5.6.0", "6.1.0"])
def test_a_release_outside_it_is_refused_with_the_range(release, tmp_path, monkeypatch, capsys):
    (tmp_path / "rsl_rl_lib-0.dist-info").mkdir()
    (tmp_path / "rsl_rl_lib-0.dist-info/METADATA").write_text(f"Name: rsl-rl-lib\nVersion: {release}\n")
    monkeypatch.syspath_prepend(tmp_path)
    message = f"runs on rsl_rl 5.4.0 to 5.5.2, and {release} is installed"
    with pytest.raises(ImportError, match=message):
        from isaaclab_sapg import to_ensemble  # noqa: F401
    assert main(["report", "."]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.integration
def test_the_mjlab_example(tmp_path, request):
    if not (python := request.config.getoption("--mjlab")):
        pytest.skip("needs --mjlab PYTHON")
    example = [ROOT / "examples/train_in_mjlab.py", "Mjlab-Cartpole-Balance", "--num_envs", "12", "--iterations"]
    for iterations in "12":
        subprocess.run([python, *example, iterations], cwd=tmp_path, check=True)
    (run,) = tmp_path.glob("logs/mjlab/*")
    assert [step for step, _ in logged(run, "Ensemble/ess")] == [0, 1]
    assert metadata(run / "policy.onnx")["control_rate"] == 20
