"""A user's meshes in the manipulation tasks."""

import numpy as np
import pytest
import torch
import trimesh
from isaaclab.utils.math import matrix_from_quat

from isaaclab_sapg.assets.objects import object_usd, read_object
from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.envs.providers import load_experiment
from tests.support.sim import CALM, idle, read, simulated, turn_arm_away
from tests.support.tools import write_tools

pytestmark = pytest.mark.integration

TABLE_TOP = 0.53


@pytest.fixture
def tools(tmp_path, request):
    """Splitting the mug takes half a minute, so a wedge stands in for it unless the tests are long."""
    folder = write_tools(tmp_path / "my tools")
    if not request.config.getoption("--long"):
        trimesh.creation.cone(0.06, 0.04, sections=3).export(folder / "mug.obj")
    return folder


@pytest.mark.backends("newton_mjwarp", "physx")
def test_each_environment_has_its_own_object_at_rest_on_the_table(tools, physics):
    from isaaclab_sapg.video.mirror import Mirror

    overrides = f"env.object_files=['{tools}']", "env.video_camera.resolution=(320,180)", *CALM
    with simulated(8, *overrides, task="Regrasp", physics=physics) as env:
        turn_arm_away(env)
        idle(env, 90)
        poses, meshes = env.object.data.root_link_pose_w.torch, [item.surface for item in env.objects.meshes] * 4
        ups = read(matrix_from_quat(poses[:, 3:])[:, 2])
        lowest = read(poses[:, 2]) + [(mesh.vertices @ up).min() for mesh, up in zip(meshes, ups, strict=True)]
        np.testing.assert_allclose(lowest, TABLE_TOP, atol=3e-3)
        assert env.object.data.root_com_ang_vel_w.torch.norm(dim=1).median() < 0.1
        np.testing.assert_allclose(read(env.object.data.body_mass)[:, 0], [400 * x.volume for x in meshes], rtol=1e-3)
        np.testing.assert_allclose(read(env.object_size[0]), (0.09, 0.03, 0.23), atol=1e-6)
        assert not any(env.fault_counts.values())

        env.goal_pose[1, :3] = torch.tensor([0.0, 0.0, 0.8])
        red, green, blue = Mirror(env, env.cfg.video_camera, env_id=1).render().astype(int).transpose(2, 0, 1)
        is_ghost = (green - red > 25) & (green - blue > 25)
        assert is_ghost.sum() > 20
        assert red[is_ghost].mean() > 45, "what lies behind it shows through"


def test_a_hand_takes_meshes_too(tmp_path):
    trimesh.creation.cone(0.04, 0.04, sections=4).export(tmp_path / "pyramid.glb")
    with simulated(2, f"env.object_files=['{tmp_path}']", task="AllegroHand") as env:
        assert idle(env, 5)[0]["policy"].isfinite().all()
        assert env.object.data.body_mass.torch[0].item() == pytest.approx(400 * 2 * 0.04**2 * 0.04 / 3, rel=1e-3)


def test_the_pieces_keep_a_hollow_and_every_format_gives_the_same_object(tools):
    hammer = read_object(str(tools / "hammer.stl"), 0.45)
    assert sum(piece.volume for piece in hammer.pieces) < 0.6 * hammer.surface.convex_hull.volume
    again = read_object(str(object_usd(read_object(str(tools / "mug.obj"), 0.45), 1.0, 1)), 0.45)
    np.testing.assert_allclose(again.surface.extents, trimesh.load(tools / "mug.obj").extents, atol=0.01)


def test_bad_files_are_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.creation.box((80, 80, 90)).export("millimetres.stl")
    (tmp_path / "empty.obj").write_text("# nothing")
    (tmp_path / "cut.glb").write_text("glTF")
    for name, message in (("millimetres.stl", "in millimetres"), ("empty.obj", "no solid"), ("cut.glb", "damaged")):
        with pytest.raises(InputError, match=message):
            read_object(name, 0.45)
    with pytest.raises(InputError, match=r"there is no .*gone\.obj"):
        load_experiment("Isaac-SAPG-Regrasp", None, None, ["env.object_files=[gone.obj]"], "cpu")
    experiment = load_experiment("Isaac-SAPG-Regrasp", None, None, ["env.object_files=[empty.obj,.]"], "cpu")
    assert experiment.env_cfg.object_files == [
        str(tmp_path / name) for name in ("empty.obj", "cut.glb", "millimetres.stl")
    ]
