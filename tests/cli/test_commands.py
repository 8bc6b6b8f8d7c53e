"""The commands, end to end in real Isaac Lab."""

import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import imageio.v3 as iio
import pytest
import torch

from isaaclab_sapg.cli import main
from isaaclab_sapg.envs.providers import load_experiment
from isaaclab_sapg.training.warm_start import changed_settings
from tests.support.cartpole import write_cartpole
from tests.support.logs import logged, metadata
from tests.support.sim import REORIENT

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
TINY = ["--task", REORIENT, "--num_envs", "8", "presets=cpu"]
SMALL_VIDEO = ["--video", "--video_length", "8"]


def run(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_moving_colour_clip(path, size):
    frames = iio.imread(path).astype(int)
    assert frames.shape == (4, size[1], size[0], 3)
    assert (frames.max(-1) - frames.min(-1)).max() > 100
    assert abs(frames[-1] - frames[0]).max() > 50


def test_train_then_play_from_the_run_folder_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "it's a run"
    overrides = ["agent.algorithm.num_policies=4", "env.video_camera.resolution=[160,120]", "env.episode_length_s=0.2"]
    assert main(["train", *TINY, "--max_env_steps", "3e2", "--run_dir", str(folder), *SMALL_VIDEO, *overrides]) == 0
    last_line = [line for line in capsys.readouterr().out.splitlines() if line.startswith("iteration")][-1]
    assert last_line.startswith("iteration 3/3 | 384 steps")
    assert all(word in last_line for word in ("left", "return", "successes"))
    assert_moving_colour_clip(folder / "videos/train/clip_0000.mp4", (160, 120))
    assert torch.load(folder / "model_2.pt", weights_only=True)["curriculum"]["tolerance"] == 0.075

    assert main(["play", "--checkpoint", str(folder), "--policy_id", "3", *SMALL_VIDEO]) == 0
    assert_moving_colour_clip(folder / "videos/play/clip_model_2_policy_3_0000.mp4", (160, 120))
    assert torch.jit.load(folder / "exported/policy_3.pt")(torch.zeros(1, 121)).shape == (1, 23)

    again = ["--max_iterations", "1", "--checkpoint", str(folder), "--num_envs", "12"]
    assert main(["train", *TINY, *again, *overrides]) == 0
    (new,) = tmp_path.glob("logs/rsl_rl/reorient_sapg/*/model_0.pt")
    assert torch.load(new)["actor_state_dict"]["model.obs_normalizer.count"] == 384 + 12 * 16


@pytest.mark.parametrize("algo", ["sapg", "stock"])
def test_a_new_run_from_a_checkpoint_takes_the_rate_and_noise_that_it_is_given(algo, tmp_path):
    train = ["train", "--task", "Isaac-SAPG-Anymal", "--algo", algo, "--num_envs", "8", "--max_iterations", "1"]
    train += ["--device", "cpu", "agent.algorithm.num_learning_epochs=1", "agent.algorithm.num_mini_batches=1"]
    assert main([*train, "--run_dir", str(tmp_path / "a")]) == 0
    changes = ["agent.algorithm.learning_rate=2e-5", "agent.actor.distribution_cfg.init_std=2.0"]
    assert main([*train, "--run_dir", str(tmp_path / "b"), "--checkpoint", str(tmp_path / "a"), *changes]) == 0
    assert logged(tmp_path / "b", "Loss/learning_rate")[0][1] == pytest.approx(2e-5, rel=0.51)  # It may adapt once.
    assert logged(tmp_path / "b", "Policy/mean_std")[0][1] == pytest.approx(2, abs=1e-3)

    experiment = load_experiment("Isaac-SAPG-Anymal", algo, None, [], "cpu")
    first, second = (tmp_path / name / "model_0.pt" for name in "ab")
    assert changed_settings(first, experiment) == changed_settings(second, experiment) == {"presets"}
    experiment.train_cfg["algorithm"]["learning_rate"] /= 10  # As an edit of the config class would.
    assert changed_settings(first, experiment) == {"presets", "agent.algorithm.learning_rate"}


def test_one_seed_gives_one_result(tmp_path):
    states = []
    for name in ("a", "b"):
        assert (
            main(["train", *TINY, "--device", "cpu", "--max_iterations", "2", "--run_dir", str(tmp_path / name)]) == 0
        )
        states.append(torch.load(tmp_path / name / "model_1.pt")["actor_state_dict"])
    torch.testing.assert_close(*states, atol=0, rtol=0)


@pytest.mark.parametrize(("task", "algo"), [("Isaac-Cartpole", "cpo"), ("Isaac-Cartpole-Direct", "epo")])
def test_a_stock_task_trains_plays_and_exports(task, algo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    robot = "robot" if task == "Isaac-Cartpole" else "cartpole"
    assets = [f"env.scene.{robot}.spawn.usd_path={write_cartpole(tmp_path / 'cartpole.usda')}", "env.scene.ground=none"]
    if task == "Isaac-Cartpole":
        assets += [f"env.observations.policy.joint_vel_rel.{key}" for key in ("scale=0.5", "clip=[-3,4]")]
        assets.append("env.actions.joint_effort.clip={'.*':[-7.0,8.0]}")
    command = ["train", "--task", task, "--algo", algo, "--num_envs", "64", "--max_iterations", "3"]
    assert main([*command, *assets]) == 0
    (folder,) = tmp_path.glob(f"logs/rsl_rl/*_{algo}/*")
    assert main(["play", *SMALL_VIDEO]) == 0
    assert_moving_colour_clip(folder / "videos/play/clip_model_2_0000.mp4", (1280, 720))
    assert torch.jit.load(folder / "exported/policy.pt")(torch.zeros(1, 4)).shape == (1, 1)
    info = metadata(folder / "exported/policy.onnx")
    assert (info["task"], info["control_rate"], info["joint_names"]) == (task, 60, ["slider_to_cart", "cart_to_pole"])
    assert (info["joint_stiffness"], info["joint_damping"]) == ([0, 0], [10, 0])
    if task == "Isaac-Cartpole":
        terms = [(term["name"], term["size"], term["scale"], term["clip"]) for term in info["observations"]]
        assert terms == [("joint_pos_rel", 2, 1, None), ("joint_vel_rel", 2, 0.5, [-3, 4])]
        effort = {"kind": "joint_effort", "joint_names": ["slider_to_cart"], "scale": 100, "offset": 0}
        assert info["actions"] == [{"name": "joint_effort", "size": 1, "clip": [[-7], [8]], **effort}]


def test_an_asset_that_cannot_be_fetched_is_named(tmp_path, capsys):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/cartpole.usd"
        assets = [f"env.scene.robot.spawn.usd_path={address}", "env.scene.ground=none"]
        status = main(["train", "--task", "Isaac-Cartpole", "--num_envs", "8", "--run_dir", str(tmp_path), *assets])
        server.shutdown()
    assert status == 2
    assert f"error: Isaac-Cartpole needs {address}, which cannot be fetched" in capsys.readouterr().err


def test_isaac_labs_own_commands(tmp_path, monkeypatch):
    isaaclab = [sys.executable, "-m", "isaaclab"]
    output = run(*isaaclab, "train", "--task", REORIENT, "--num_envs", "8", "--max_iterations", "2", cwd=tmp_path)
    assert "Ensemble/ess" in output
    (folder,) = tmp_path.glob("logs/rsl_rl/reorient_sapg/*")
    run(*isaaclab, "play", "--task", REORIENT, "--num_envs", "2", *SMALL_VIDEO, cwd=tmp_path)
    assert_moving_colour_clip(folder / "videos/play/clip_model_1_0000.mp4", (1280, 720))
    assert (folder / "exported/policy.onnx").is_file()
    monkeypatch.chdir(tmp_path)
    assert main(["play", "--num_steps", "2", "--num_envs", "1"]) == 0


def bare_python(folder):
    """Return a new environment's Python, which sees the dependencies but not this package."""
    run(sys.executable, "-m", "venv", "--without-pip", folder, cwd=folder.parent)
    packages, links = Path(torch.__file__).parents[1], folder / "lib/python3.12/site-packages"
    for path in packages.iterdir():
        if "isaaclab_sapg" not in path.name:
            (links / path.name).symlink_to(path)
    return folder / "bin/python"


@pytest.mark.parametrize(
    "source", ["wheel", *(pytest.param(name, marks=pytest.mark.long) for name in ("git", "checkout"))]
)
def test_trains_from_an_empty_folder(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    python, uv, copy = bare_python(tmp_path / "env"), [sys.executable, "-m", "uv"], tmp_path / "copy"
    copy.mkdir()
    run(
        "cp",
        "-r",
        *(ROOT / name for name in ("source", "scripts", "pyproject.toml", "README.md", "LICENSE")),
        copy,
        cwd=ROOT,
    )
    run("rm", "-rf", *copy.glob("source/*.egg-info"), cwd=copy)
    if source == "checkout":  # As an Isaac Lab checkout's own isaaclab.sh -p runs it.
        monkeypatch.setenv("VIRTUAL_ENV", str(python.parents[1]))
        command = [python, "-m", "isaaclab", "-p", copy / "scripts/train.py"]
    else:
        if source == "wheel":
            run(*uv, "build", "--wheel", "--python", python, cwd=copy)
            (package,) = copy.glob("dist/*.whl")
        else:
            for arguments in (
                ["init"],
                ["add", "."],
                ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "test"],
            ):
                run("git", *arguments, cwd=copy)
            package = f"git+{copy.as_uri()}"
        run(*uv, "pip", "install", "--no-deps", "--python", python, package, cwd=tmp_path)
        run("rm", "-rf", copy, cwd=tmp_path)
        command = [python.with_name("sapg"), "train"]
    (tmp_path / "empty").mkdir()
    run(*command, *TINY, "--max_iterations", "1", cwd=tmp_path / "empty")
    assert list(tmp_path.glob("empty/logs/rsl_rl/reorient_sapg/*/model_0.pt"))
    assert source == "checkout" or list(tmp_path.glob("env/lib/*/site-packages/isaaclab_sapg/runs/policies/*/*.pt"))
