"""What Warp cannot do is refused early, and a lack of memory is explained."""

import pytest
import torch
import warp as wp

from isaaclab_sapg.cli import main
from isaaclab_sapg.core.allocation import explain_simulator_out_of_memory
from isaaclab_sapg.core.validation import InputError, TooLargeError
from isaaclab_sapg.envs.isaac_lab.warp_limits import check_records_fit, check_warp_limits
from isaaclab_sapg.envs.providers import load_experiment

SOLVER = "env.sim.physics.solver_cfg"
GB = 10**9


def env_cfg(task, *overrides):
    return load_experiment(f"Isaac-SAPG-{task}", "sapg", None, ["physics=newton_mjwarp", *overrides], "cpu").env_cfg


def sized(task, num_envs, njmax, *overrides):
    sizes = [f"{SOLVER}.njmax={njmax}", f"{SOLVER}.nconmax=48", f"{SOLVER}.cone=pyramidal", f"{SOLVER}.solver=newton"]
    return env_cfg(task, f"env.scene.num_envs={num_envs}", "env.sim.physics.num_substeps=1", *sizes, *overrides)


@pytest.mark.parametrize(
    "request_",
    ["--deterministic", "--deterministic physics=newton_mjwarp", "env.sim.physics.deterministic_mode=run_to_run"],
)
def test_determinism_is_refused_where_a_sensor_would_go_stale(request_, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(wp.config, "deterministic", wp.config.deterministic)  # The flag sets it for the process.
    assert main(["train", "--task", "Isaac-SAPG-Humanoid", "--run_dir", str(tmp_path / "run"), *request_.split()]) == 2
    assert "env.scene.wrenches" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_determinism_is_refused_where_its_records_cannot_fit():
    # 29 degrees of freedom give 435 records of 20 bytes for each of 192 + 2 × 48 threads: 2,505,600 bytes a world.
    with pytest.raises(InputError, match=r"over 62 GB, and the GPU has 24\. Lower --num_envs to well under 9,578"):
        check_records_fit(sized("Reorient", 24_576, 192), 24 * GB)
    check_records_fit(sized("Reorient", 1024, 192), 24 * GB)
    with pytest.raises(InputError, match="than Warp can index"):
        check_records_fit(sized("TwoArm-Reorient", 8192, 384), 141 * GB)


def test_a_driver_without_loops_in_graphs_is_told_to_run_without_the_graph(monkeypatch):
    monkeypatch.setattr(wp, "is_conditional_graph_supported", lambda: False)
    with_graph, without = env_cfg("Anymal"), env_cfg("Anymal", "env.sim.physics.use_cuda_graph=false")
    check_warp_limits(with_graph)
    with_graph.sim.device = without.sim.device = "cuda:0"
    check_warp_limits(without)
    with pytest.raises(InputError, match=r"driver 550.*use_cuda_graph=false"):
        check_warp_limits(with_graph)


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: wp.empty((2**30, 2**28), dtype=wp.uint8, device="cpu"),
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: bytearray(2**60),
    ],
    ids=["warp", "torch", "python"],
)
def test_every_librarys_failed_allocation_is_explained_once(allocate):
    with pytest.raises(TooLargeError) as error, explain_simulator_out_of_memory(), explain_simulator_out_of_memory():
        allocate()
    assert str(error.value).count("lower --num_envs") == 1


def test_other_errors_pass():
    with pytest.raises(RuntimeError, match="size of tensor"), explain_simulator_out_of_memory():
        torch.zeros(2) + torch.zeros(3)
