"""docker/cluster/job.sh, with stand-ins for Apptainer and Slurm. check_on_one_machine.sh uses the real ones."""

import os
import shlex
import signal
import subprocess
import sys
import time

import pytest

from tests.support.gpus import install_nvidia_smi, install_program
from tests.support.processes import ROOT
from tests.support.repository import KEY, git, holders

pytestmark = pytest.mark.integration

OWN_PROCESSES = "unshare --map-root-user --pid --fork --kill-child"

# Like --cleanenv, it lets only the prefixed variables in.
APPTAINER = """
for name in "${{!APPTAINERENV_@}}"; do passed+=("${{name#APPTAINERENV_}}=${{!name}}"); done
exec env --ignore-environment "${{passed[@]}}" {wrapper} {python} {program} "${{@: -1}}"
"""

# Like a run, it cannot take the signal at first, then writes its pid, and saves when the signal comes.
TRAIN = """
import os, pathlib, signal, sys, time
run = pathlib.Path(sys.argv[1])
(run / "pid").write_text(f"{os.getpid()}\\n")  # What an earlier attempt in such a container would have left.
(run / "key").write_text(os.getenv("WANDB_API_KEY", ""))
(run / "gpus").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
time.sleep(1.5)
signal.signal(signal.SIGUSR1, lambda *_: ((run / "stopped").touch(), sys.exit(75)))
time.sleep(30)
"""

HANGS = """
import pathlib, sys, time
pathlib.Path(sys.argv[1], "stopped").touch()
time.sleep(30)
print("The time limit has passed")
"""


@pytest.fixture
def start_job(tmp_path, monkeypatch):
    run = tmp_path / "a run"
    for folder in (run, tmp_path / "runs"):
        folder.mkdir()
    (tmp_path / "site.sh").write_text((ROOT / "docker/cluster/defaults.sh").read_text())
    (tmp_path / "runs/0").write_text(f"{run}\0--task\0T\0")
    (tmp_path / "train.py").write_text(TRAIN)
    install_program(tmp_path / "bin", monkeypatch, "scontrol", 'echo "scontrol $*"')

    def start(wrapper=""):
        paths = {"python": shlex.quote(sys.executable), "program": shlex.quote(str(tmp_path / "train.py"))}
        install_program(tmp_path / "bin", monkeypatch, "apptainer", APPTAINER.format(wrapper=wrapper, **paths))
        slurm = {"SLURM_JOB_ID": str(os.getpid()), "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "0"}
        environment = os.environ | slurm | {"CUDA_VISIBLE_DEVICES": "3", "WANDB_API_KEY": KEY}
        return subprocess.Popen(["bash", ROOT / "docker/cluster/job.sh", tmp_path], env=environment), run

    return start


@pytest.mark.parametrize("wrapper", ["", OWN_PROCESSES], ids=["cleanenv", "containall"])
def test_the_warning_and_the_granted_gpu_reach_a_contained_run(wrapper, start_job, tmp_path, monkeypatch):
    if wrapper and subprocess.run([*wrapper.split(), "true"], check=False).returncode:
        pytest.skip("this user may not make namespaces")
    install_nvidia_smi(tmp_path, monkeypatch, "GPU 0: NVIDIA A100 (UUID: GPU-0)")
    job, run = start_job(wrapper)
    with job:
        while job.poll() is None and not (run / "gpus").exists():
            time.sleep(0.05)
        job.send_signal(signal.SIGUSR1)
    log = (run / "train.log").read_text()
    assert job.returncode == 75, log
    assert "scontrol requeue 7_0" in log
    assert (run / "gpus").read_text() == "3"
    assert holders(run) == ["key"]


def test_a_run_that_saves_and_then_hangs_is_requeued(start_job, tmp_path):
    with (tmp_path / "site.sh").open("a") as site:
        site.write("GPUS_PER_NODE=0 SHUTDOWN_SECONDS=1\n")
    (tmp_path / "train.py").write_text(HANGS)
    job, run = start_job()
    assert job.wait() == 75
    log = (run / "train.log").read_text()
    assert "scontrol requeue 7_0" in log
    assert "The time limit has passed" not in log


def test_a_submission_adds_the_site_file_to_the_defaults_and_keeps_it_private(tmp_path, monkeypatch):
    install_program(tmp_path / "bin", monkeypatch, "sbatch", f'echo "$*" >{shlex.quote(str(tmp_path))}/options; echo 7')
    (site := tmp_path / "site.sh").write_text(f"IMAGE=$HOME MEMORY=3G\nexport WANDB_API_KEY={KEY}\n")
    environment = os.environ | {"HOME": str(tmp_path), "SAPG_SITE": str(site)}
    subprocess.run([ROOT / "docker/cluster/submit.sh", tmp_path / "run", "--task", "T"], env=environment, check=True)
    assert "--cpus-per-task 8 --mem 3G" in (tmp_path / "options").read_text()
    assert (tmp_path / "run/slurm_job").read_text() == "7_0\n"
    assert holders(tmp_path / "run") == []
    (snapshot,) = tmp_path.glob("isaaclab_sapg/jobs/*")
    assert snapshot.stat().st_mode & 0o077 == 0
    assert KEY in (snapshot / "site.sh").read_text()


def test_git_ignores_the_site_file(tmp_path):
    (tmp_path / "docker/cluster").mkdir(parents=True)
    for name in ("docker/cluster/site.sh", "docker/.env"):
        (tmp_path / name).write_text(KEY)
    (tmp_path / ".gitignore").write_text((ROOT / ".gitignore").read_text())
    git(tmp_path, "init", "-q")
    assert git(tmp_path, "status", "--porcelain") == "?? .gitignore"


def test_a_node_with_a_broken_driver_fails_the_job_and_says_why(start_job, tmp_path, monkeypatch):
    install_nvidia_smi(tmp_path, monkeypatch, "Failed to initialize NVML: Driver/library version mismatch", 18)
    job, run = start_job()
    assert job.wait() == 2
    assert "driver. nvidia-smi said: Failed to initialize NVML" in (run / "train.log").read_text()
