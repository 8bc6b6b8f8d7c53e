"""A card that PyTorch cannot use is an error. Without a GPU, the real PyTorch fails to start CUDA just as it does."""

import pytest
import torch

from isaaclab_sapg.cli import main
from isaaclab_sapg.core.devices import resolve_device
from isaaclab_sapg.core.validation import InputError
from tests.support.gpus import install_nvidia_smi

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine where CUDA does not start")

TASK = "Isaac-SAPG-Anymal"
MISMATCH = "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 580.95"


@pytest.fixture
def old_driver(tmp_path, monkeypatch):
    install_nvidia_smi(tmp_path, monkeypatch, "NVIDIA RTX A6000, 550.54.15\nNVIDIA RTX A6000, 550.54.15")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)  # NVML counts cards that CUDA cannot use.
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("old_driver")
@pytest.mark.parametrize(
    "command", [f"train --task {TASK}", f"train --task {TASK} --device cuda", "benchmark", "benchmark train"]
)
def test_commands_name_the_driver_and_the_remedy(command, tmp_path, capsys):
    assert main(command.split()) == 2
    error = capsys.readouterr().err
    assert all(words in error for words in ("RTX A6000", "550.54.15", "needs 580", "SAPG_CUDA=12", "--device cpu"))
    assert not (tmp_path / "logs").exists()


@pytest.mark.usefixtures("old_driver")
def test_a_task_built_by_isaac_labs_own_command_does_too():
    import gymnasium as gym
    from isaaclab_tasks.utils import parse_env_cfg

    import isaaclab_sapg.tasks  # noqa: F401

    with pytest.raises(InputError, match=r"550\.54\.15"):
        gym.make(TASK, cfg=parse_env_cfg(TASK, device="cuda:0"))


@pytest.mark.usefixtures("old_driver")
def test_the_cpu_can_be_chosen_and_a_login_node_can_submit(tmp_path, monkeypatch):
    assert resolve_device("cpu") == "cpu"
    (tmp_path / "a.yaml").write_text(f"tasks: {TASK}\nmax_iterations: 1\n")
    (tmp_path / "submit.sh").write_text("touch submitted")
    assert main(["sweep", "a.yaml", "--slurm", "--submit_script", "submit.sh"]) == 0
    assert (tmp_path / "submitted").exists()
    for hidden in ("", "-1"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
        assert resolve_device(None) == "cpu"
        with pytest.raises(InputError, match="sees no GPU"):
            resolve_device("cuda")


@pytest.mark.parametrize(
    ("cuda", "answer", "status", "message"),
    [
        ("13.0", "Tesla T4, 470.82.01", 0, r"470\.82\.01.*needs 580 or later\. Update the driver"),
        ("12.8", "Tesla T4, 470.82.01", 0, r"needs 525 or later\. Update the driver"),
        ("12.8", "Tesla T4, 535.104.05", 0, "is new enough.*PyTorch said"),
        ("13.0", "Tesla T4, 580.65.06", 0, "is new enough.*PyTorch said"),
        (None, "Tesla T4, 580.65.06", 0, "built without CUDA"),
        ("13.0", MISMATCH, 18, r"Restart the machine.*580\.95"),
    ],
)
def test_each_cause_has_its_remedy(cuda, answer, status, message, tmp_path, monkeypatch):
    install_nvidia_smi(tmp_path, monkeypatch, answer, status)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    with pytest.raises(InputError, match=message) as error:
        resolve_device(None)
    assert "SAPG_CUDA" not in str(error.value)


@pytest.mark.parametrize(("answer", "status"), [("No devices were found", 6), ("NVIDIA-SMI has failed", 9)])
def test_a_node_with_the_tools_and_no_card_uses_the_cpu(answer, status, tmp_path, monkeypatch):
    install_nvidia_smi(tmp_path, monkeypatch, answer, status)
    assert resolve_device(None) == "cpu"


@pytest.mark.parametrize(
    ("capability", "message"),
    [((6, 1), "sm_61.*newer card"), ((7, 0), "sm_70.*needs sm_75.*SAPG_CUDA=12"), ((7, 5), None), ((12, 1), None)],
)
def test_a_card_older_than_torchs_kernels_is_refused(capability, message, monkeypatch):
    answers = {
        "init": None,
        "device_count": 1,
        "get_device_name": "card",
        "get_device_capability": capability,
        "get_arch_list": ["sm_75", "sm_80", "sm_100", "sm_120", "compute_120"],
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    if message is None:
        assert resolve_device("cuda") == "cuda:0"
    else:
        with pytest.raises(InputError, match=message):
            resolve_device("cuda")
