"""Which physics a command ends up with."""

import sys

import pytest

from isaaclab_sapg.cli import main
from isaaclab_sapg.envs.providers import load_experiment
from tests.support.sim import REORIENT


@pytest.mark.parametrize("task", [REORIENT, "Isaac-Cartpole"])
@pytest.mark.parametrize(
    ("overrides", "fall_back"), [([], True), (["physics=mujoco_cpu"], False), (["physics=newton_mjwarp"], None)]
)
def test_mujoco_cpu_is_the_default_without_a_gpu_and_gives_way_only_then(task, overrides, fall_back):
    solver = load_experiment(task, "sapg", None, overrides, "cpu").env_cfg.sim.physics.solver_cfg
    assert getattr(solver, "fall_back", None) is fall_back


def test_mesh_terrain_is_refused_before_the_simulator_starts(capsys):
    assert main(["train", "--task", "Isaac-Velocity-Rough-AnymalD", "physics=mujoco_cpu"]) == 2
    assert "use_mujoco_contacts=False" in capsys.readouterr().err


def test_physx_without_its_extra_names_the_install_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ovphysx", None)
    assert main(["train", "--task", REORIENT, "physics=physx"]) == 2
    assert "uv pip install 'isaaclab[ovphysx]==3.0.0'" in capsys.readouterr().err
