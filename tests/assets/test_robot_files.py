"""A user's robot, from its file to a task that trains."""

import importlib
import shutil
from pathlib import Path

import gymnasium as gym
import pytest
import trimesh

from isaaclab_sapg.assets.inspection import inspect_robot
from isaaclab_sapg.assets.robot_files import robot_usd
from isaaclab_sapg.cli import main
from isaaclab_sapg.envs.providers import load_experiment
from tests.support.logs import logged, metadata

pytestmark = pytest.mark.integration

MESH = '<geometry><mesh filename="package://arm_description/meshes/rod.stl"/></geometry>'
INERTIAL = (
    '<inertial><origin xyz="0 0 0.15"/><mass value="2"/>'
    '<inertia ixx="0.03" iyy="0.03" izz="0.03" ixy="0" ixz="0" iyz="0"/></inertial>'
)
PARTS = f"{INERTIAL}<visual>{MESH}</visual><collision>{MESH}</collision>"
URDF = f"""<robot name="my arm">
<link name="base">{PARTS}</link><link name="upper">{PARTS}</link><link name="lower" >{PARTS}</link><link name="tool"/>
<joint name="shoulder" type="revolute"><parent link="base"/><child link="upper"/><origin xyz="0 0 0.3"/>
  <axis xyz="0 1 0"/><limit lower="-2" upper="2" effort="50" velocity="9"/></joint>
<joint name="elbow" type="continuous"><parent link="upper"/><child link="lower"/><origin xyz="0 0 0.3"/></joint>
<joint name="flange" type="fixed"><parent link="lower"/><child link="tool"/><origin xyz="0 0 0.3"/></joint>
</robot>"""
ANT = Path(gym.__file__).parent / "envs/mujoco/assets/ant.xml"


@pytest.fixture
def urdf(tmp_path, monkeypatch, own_tasks):
    """In a package whose folder has another name, as after a download."""
    monkeypatch.chdir(tmp_path)
    for folder in ("urdf", "meshes"):
        (tmp_path / "my arm-main" / folder).mkdir(parents=True)
    trimesh.creation.box(bounds=((-0.02, -0.02, 0), (0.02, 0.02, 0.3))).export("my arm-main/meshes/rod.stl")
    (file := tmp_path / "my arm-main/urdf/arm.urdf").write_text(URDF, encoding="utf-8-sig", newline="\r\n")
    return file


def test_a_urdf_becomes_a_task_that_learns_and_needs_its_files_no_more(urdf, tmp_path, monkeypatch):
    assert main(["new", "My-Arm", "--robot", str(urdf)]) == 0
    shutil.rmtree(urdf.parents[1])
    monkeypatch.syspath_prepend(tmp_path / "My-Arm")
    assert main(["train", "--task", "my_arm_task:My-Arm", "--max_iterations", "25", "--run_dir", "run"]) == 0
    distances = [value for _, value in logged(tmp_path / "run", "Ensemble/leader_final_distance")]
    assert distances[-1] < distances[0] / 2
    assert main(["play", "--checkpoint", "run", "--num_envs", "1", "--num_steps", "1"]) == 0
    info = metadata(tmp_path / "run/exported/policy.onnx")
    assert (info["actions"][0]["joint_names"], info["joint_effort_limits"][0]) == (["shoulder", "elbow"], 50)
    # The elbow carries 2 kg at 0.15 m, and the servo's bandwidth is 20 rad/s.
    assert info["joint_stiffness"][1] == pytest.approx((2 * 0.15**2 + 0.03) * 20**2, rel=0.01)

    module = importlib.import_module("my_arm_task.env_cfg")
    from isaaclab.sim import SimulationCfg
    from isaaclab.utils import replace

    gym.spec("My-Arm").kwargs["env_cfg_entry_point"] = replace(module.EnvCfg(), sim=SimulationCfg(dt=0.005))
    assert main(["train", "--task", "My-Arm", "--num_envs", "6", "--max_iterations", "1"]) == 0
    physics = load_experiment("My-Arm", None, None, ["physics=newton_mjwarp"], "cpu").env_cfg.sim.physics
    assert type(physics.solver_cfg).__name__ == "CheckedMJWarpSolverCfg"


def test_an_mjcf_keeps_its_masses_and_motors_and_loses_its_floor(urdf):
    import mujoco
    from pxr import Usd

    robot, stage = inspect_robot(usd := robot_usd(ANT)), Usd.Stage.Open(str(usd))
    assert (robot.is_fixed, len(robot.motors), len(set(robot.bodies))) == (False, 8, len(robot.bodies))
    assert 0.4 < robot.clearance < 0.6

    def values(name):
        return [prim.GetAttribute(name).Get() for prim in stage.Traverse() if prim.HasAttribute(name)]

    assert sum(values("physics:mass")) == pytest.approx(
        mujoco.MjModel.from_xml_path(str(ANT)).body_mass.sum(), rel=1e-3
    )
    assert values("drive:angular:physics:maxForce") == [150] * 8
    assert not [prim for prim in stage.Traverse() if prim.GetTypeName() == "Plane"]
    assert inspect_robot(robot_usd(usd, fixed_base=True)).is_fixed


def test_the_cache_follows_the_content_of_a_mesh(urdf):
    first = robot_usd(urdf)
    assert robot_usd(shutil.copy(urdf, urdf.with_name("copy.xml"))) == first
    trimesh.creation.box((0.1, 0.1, 0.1)).export(urdf.parents[1] / "meshes/rod.stl")
    assert robot_usd(urdf) != first


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rod.stl", "gone.stl", "needs the mesh package://arm_description/meshes/gone.stl"),
        (f'"lower" >{INERTIAL}', '"lower">', "the link 'lower' moves, and has no mass"),
        ('"continuous"', '"planar"', "the joint 'elbow' is planar"),
        ('<child link="tool"/>', '<child link="tol"/>', "names the link 'tol'"),
        ('<link name="tool"/>', '<x:tool xmlns:x="http://www.ros.org/wiki/xacro"/>', "has xacro macros"),
        ("</robot>", "", "is not a URDF, MJCF or USD file"),
    ],
)
def test_a_fault_in_the_file_is_named_and_nothing_is_written(old, new, message, urdf, tmp_path, capsys):
    urdf.write_text(URDF.replace(old, new))
    assert main(["new", "Arm", "--robot", str(urdf)]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["my arm-main"]


def test_other_mistakes_are_named(urdf, capsys):
    Path("Taken").mkdir()
    for name, file, message in (
        ("Taken", urdf, "exists already"),
        ("Ant", ANT, "There is a task Ant already"),
        ('a"b', urdf, "only letters"),
        ("Hop", ANT.with_name("hopper.xml"), "share the body 'torso'"),
    ):
        assert main(["new", name, "--robot", str(file)]) == 2
        assert message in capsys.readouterr().err
