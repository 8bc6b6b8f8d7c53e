"""Follows the commands and the snippets of the pages that a new user reads first, at a small size."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from isaaclab_sapg.cli import main
from isaaclab_sapg.envs.providers import load_experiment
from isaaclab_sapg.runs.pretrained import SHIPPED
from tests.support.cartpole import write_cartpole
from tests.support.logs import logged, metadata
from tests.support.processes import ROOT
from tests.support.toy import ToyEnv, ppo_cfg

PAGES = ["README.md", "docs/your-task.md", "docs/deployment.md", "docs/python.md"]
WITHOUT_TORCH = "import runpy, sys; sys.modules.update(torch=None, isaaclab=None, isaaclab_sapg=None); sys.argv.pop(0)"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def follow(tmp_path, monkeypatch, own_tasks):
    """Runs a page's isaaclab.sh commands in an empty folder, and returns what its example programs print."""
    monkeypatch.chdir(tmp_path)

    def run(program, *words):
        if program.startswith("scripts/"):
            small = ["--num_envs", "12", "--max_iterations", "1"] if "train" in program else ["--num_envs", "1"]
            small += ["--video_length", "2"] * ("--video" in words) + ["--num_steps", "1"] * ("--num_steps" in words)
            if "Isaac-Cartpole" in words:
                small += [
                    f"env.scene.robot.spawn.usd_path={write_cartpole(tmp_path / 'c.usda')}",
                    "env.scene.ground=none",
                ]
            assert main([program.removeprefix("scripts/").removesuffix(".py"), *words, *small]) == 0
        elif words[:3] == ("uv", "pip", "install"):
            package, site = shutil.copytree(ROOT / words[-1], tmp_path / "package"), tmp_path / "site"
            options = ["--no-deps", "--python", sys.executable, "--target", site]
            subprocess.run([sys.executable, "-m", *words[:3], *options, package], check=True)
            monkeypatch.syspath_prepend(site)
        elif words != ("pytest",):
            code = f"{WITHOUT_TORCH}; runpy.run_path(sys.argv[0], run_name='__main__')"
            return subprocess.check_output([sys.executable, "-c", code, ROOT / program, *words], text=True)
        return ""

    def follow_page(page):
        lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
        return "".join(run(*words[2:]) for words in lines if words[:2] == ["./isaaclab.sh", "-p"])

    return follow_page


@pytest.mark.integration
def test_the_readme(follow, tmp_path):
    follow("README.md")
    assert len(list(tmp_path.glob("logs/pretrained/*/videos/play/*.mp4"))) == 1
    assert len(list(tmp_path.glob("logs/rsl_rl/reorient_*/*/videos/play/*.mp4"))) == 1


@pytest.mark.integration
def test_your_task(follow, tmp_path, capsys):
    follow("docs/your-task.md")
    follow("docs/python.md")
    assert "[WARNING]" not in capsys.readouterr().out
    (run,) = tmp_path.glob("logs/rsl_rl/anymal_real_cpo/*")
    actor, critic = (torch.load(run / "model_0.pt")[f"{role}_state_dict"] for role in ("actor", "critic"))
    assert (actor["model.obs_normalizer._mean"].numel(), critic["model.obs_normalizer._mean"].numel()) == (57, 61)
    mass, spread = (critic[f"model.obs_normalizer.{name}"][0, -1] / 0.05 for name in ("_mean", "_std"))
    assert 23 < mass < 30
    assert 1.5 < spread < 4, "uniform in ±5 kg"
    assert "tilt_weight: -2.0" in (run / "params/env.yaml").read_text()
    names = [term["name"] for term in metadata(run / "exported/policy.onnx")["observations"]]
    assert (names[0], names[-1], len(names)) == ("base_ang_vel", "joint_effort", 7)

    groups = "agent.obs_groups.critic=[privileged,policy]"
    assert (
        load_experiment("Anymal-Real", "sapg", None, [groups], "cpu").train_cfg["obs_groups"]["critic"][1] == "policy"
    )
    short = ["--num_envs", "12", "--max_iterations", "1", "--run_dir", "blind", "env.episode_length_s=0.1"]
    assert main(["train", "--task", "Anymal-Real", *short, "agent.obs_groups.critic=[policy]"]) == 0
    assert "No model reads the observation group 'privileged'" in capsys.readouterr().out
    assert logged(tmp_path / "blind", "Episode_Reward/tilt")[0][1] < 0


@pytest.mark.integration
def test_deployment_walks_the_pretrained_policy_in_plain_mujoco(follow):
    speeds, height = (re.findall(r"-?\d\.\d+", line) for line in follow("docs/deployment.md").splitlines())
    (student,) = Path().glob("logs/rsl_rl/anymal_distill/*/model_0.pt")
    assert torch.load(student)["num_observations"] == 48 - 3
    np.testing.assert_allclose(np.array(speeds, dtype=float), (1, 0, 0), atol=0.2)
    assert float(*height) > 0.4


def test_pretrained_policies_are_small_and_a_missing_one_is_named(capsys):
    assert 0 < max(file.stat().st_size for file in SHIPPED.glob("*/*")) < 1e6
    for task in ([], ["--task", "../.."]):
        assert main(["play", "--checkpoint", "pretrained", *task]) == 2
        assert "There is one for Isaac-SAPG-Anymal" in capsys.readouterr().err


@pytest.mark.integration
@pytest.mark.parametrize("page", PAGES)
def test_a_python_snippet_quotes_an_example_or_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples, names = (
        [file.read_text() for file in ROOT.glob("examples/**/*.py")],
        {"env": ToyEnv(), "ppo_cfg": ppo_cfg()},
    )
    for block in blocks(page, "python"):
        if not any(block in example for example in examples):
            exec(block.replace("cuda:0", "cpu").replace("1000", "2"), names)
            assert names["runner"].alg.iteration == 2


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles], (
                    page.name
                )
