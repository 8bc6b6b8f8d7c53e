"""Stopping and resuming `sapg train`, in real Isaac Lab."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest
import torch

from isaaclab_sapg.cli import main
from tests.support.logs import logged, logged_steps
from tests.support.processes import ROOT, finish
from tests.support.sim import REORIENT

pytestmark = pytest.mark.integration

TINY = ["--task", REORIENT, "--num_envs", "8", "--device", "cpu"]
TIGHTENING = ["env.curriculum.interval=16", "env.curriculum.required_successes=0", "env.curriculum.factor=0.99"]


def launch(*arguments, launcher=()):
    command = [sys.executable, *launcher, ROOT / "scripts/train.py", *TINY, *map(str, arguments)]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONUNBUFFERED": "1"}
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment)


def await_iteration(process):
    lines = []
    for line in process.stdout:
        if line.startswith("iteration"):
            return
        lines.append(line)
    pytest.fail("".join(lines))


def assert_tolerance_fell_once_an_iteration(folder, iterations):
    last = torch.load(folder / f"model_{iterations - 1}.pt")
    assert last["curriculum"]["tolerance"] == pytest.approx(max(0.075 * 0.99**iterations, 0.01))
    assert logged_steps(folder) == logged_steps(folder, "Curriculum/tolerance") == list(range(iterations))


def test_the_same_command_continues_and_another_is_refused(tmp_path, capsys, monkeypatch):
    command = ["train", *TINY, "--seed", "-1", "--run_dir", str(tmp_path), "--keep_last", "1", *TIGHTENING]
    assert main([*command, "--max_iterations", "2"]) == 0
    assert main([*command, "--max_iterations", "3", "env.sim.physics.solver_cfg.njmax=300"]) == 0
    assert_tolerance_fell_once_an_iteration(tmp_path, 3)
    assert [path.name for path in tmp_path.glob("model_*")] == ["model_2.pt"]

    monkeypatch.setattr("isaaclab_sapg.envs.isaac_lab.experiment.launch_simulation", None)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert main([*command, "--max_iterations", "3"]) == 0
    assert "has finished" in capsys.readouterr().out
    for change, named in (
        ("--algo cpo", "--algo was 'sapg' and is now 'cpo'"),
        ("--task Isaac-SAPG-Throw", "--task was"),
        ("--num_envs 9", "env.scene.num_envs was 8 and is now 9"),
        ("--seed 10001", "agent.seed"),
        ("--checkpoint elsewhere", "--checkpoint was None"),
        ("agent.algorithm.gamma=0.9", "agent.algorithm.gamma was 0.98 and is now 0.9"),
        ("env.rewards.reach=1", "env.rewards.reach"),
        ("env.scene.table=none", "env.scene.table was 'set' and is now None"),
    ):
        assert main([*command, "--max_iterations", "9", *change.split()]) == 2
        assert named in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.long
def test_survives_sigkill_at_random_moments(tmp_path, request):
    kills, rng = request.config.getoption("--kills"), random.Random(0)
    arguments = ["--run_dir", tmp_path, "agent.save_interval=3", *TIGHTENING]
    for _ in range(kills):
        with launch(*arguments, "--max_iterations", 10**6) as process:
            await_iteration(process)
            time.sleep(rng.random())
            process.kill()
    total = max(logged_steps(tmp_path), default=0) + 5
    assert main(["train", *TINY, *map(str, arguments), "--max_iterations", str(total)]) == 0
    assert_tolerance_fell_once_an_iteration(tmp_path, total)


def test_a_replay_buffer_survives_sigkill(tmp_path, request):
    rng, small = random.Random(0), ["agent.algorithm.batch_size=8", "agent.algorithm.updates_per_step=1"]
    arguments = ["--task", "Toy-Trap", "--algo", "sac", "--run_dir", tmp_path, "agent.save_interval=1", *small]
    for _ in range(request.config.getoption("--kills")):
        with launch(*arguments, "--max_iterations", 10**6) as process:
            await_iteration(process)
            time.sleep(rng.random() / 2)
            process.kill()
    total = len(logged_steps(tmp_path, "Ensemble/env_steps")) + 3
    assert main(["train", *TINY, *map(str, arguments), "--max_iterations", str(total)]) == 0
    assert logged_steps(tmp_path, "Ensemble/env_steps") == list(range(total))
    (replay,) = tmp_path.glob("replay_*")
    assert torch.load(replay)["count"] == 8 * total


@pytest.mark.parametrize("task", ["Toy-Trap", pytest.param(REORIENT, marks=pytest.mark.long)])
def test_two_ranks_are_signalled_and_resume_to_the_end(tmp_path, task):
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--nproc_per_node", "2"]
    arguments = ["--task", task, "--distributed", "--run_dir", tmp_path, *(TIGHTENING if task == REORIENT else [])]
    process = launch(*arguments, "--max_iterations", 10**6, launcher=torchrun)
    try:
        await_iteration(process)
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGUSR1)
        assert "exitcode  : 75" in finish(process, status=1)
    finally:
        process.terminate()
    assert (tmp_path / "stopped").exists()
    total = len(logged_steps(tmp_path)) + 2
    output = finish(launch(*arguments, "--max_env_steps", 2 * 8 * 16 * total, launcher=torchrun))
    assert output.count("Resuming after") == 1
    assert logged_steps(tmp_path) == list(range(total))
    if task == REORIENT:
        assert_tolerance_fell_once_an_iteration(tmp_path, total)
    assert logged(tmp_path, "Ensemble/env_steps")[-1] == (total - 1, 2 * 8 * 16 * total)
    first, second = torch.load(tmp_path / f"model_{total - 1}.pt")["resume"]["ranks"]
    assert not torch.equal(first["random"]["cpu"], second["random"]["cpu"])
