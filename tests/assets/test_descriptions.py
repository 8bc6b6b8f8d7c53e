import numpy as np
import pytest

from isaaclab_sapg.assets.humanoid import HUMANOID
from isaaclab_sapg.assets.kinematics import link_poses, touches_itself
from isaaclab_sapg.assets.kuka_allegro import KUKA_ALLEGRO
from isaaclab_sapg.assets.usd import cached_usd
from tests.support.kuka_facts import TOTAL_MASS
from tests.support.robots import PROBE, PUBLIC, ROBOTS


def test_kuka_mass_and_joints():
    assert sum(link.mass for link in KUKA_ALLEGRO.links) == pytest.approx(TOTAL_MASS, abs=1e-3)
    fingers = [f"{finger}_joint_{i}" for finger in ("index", "middle", "ring", "thumb") for i in range(4)]
    assert [joint.name for joint in KUKA_ALLEGRO.movable_joints] == [f"iiwa7_joint_{i}" for i in range(1, 8)] + fingers
    finger = [(-0.558, 0.558)] + [(-0.279, 1.728)] * 3
    thumb = [(0.279, 1.571), (-0.332, 1.152), (-0.279, 1.728), (-0.279, 1.763)]
    arm = [(-limit, limit) for limit in (2.967, 2.094) * 3 + (3.054,)]
    np.testing.assert_allclose(
        [joint.limits for joint in KUKA_ALLEGRO.movable_joints], arm + finger * 3 + thumb, atol=6e-4
    )


@pytest.mark.parametrize("name", ROBOTS)
def test_agrees_with_the_public_description(name):
    robot, public = ROBOTS[name], PUBLIC[name]
    masses = np.array([link.mass for link in robot.links])
    assert masses.sum() == pytest.approx(public["mass"], abs=1e-3)
    assert [joint.name for joint in robot.movable_joints] == list(public["limits"])
    limits = [joint.limits for joint in robot.movable_joints]
    np.testing.assert_allclose(limits, list(public["limits"].values()), atol=6e-4)
    tolerance = 0.03 if name == "allegro" else 0.01  # Its impossible products of inertia are left out.
    for expected in public["poses"]:
        poses = link_poses(robot, expected["angles"])
        points = [poses[link][0] + poses[link][1].apply(PROBE) for link in public["links"]]
        np.testing.assert_allclose(points, expected["points"], atol=2e-4)
        centers = np.array([poses[link.name][0] + poses[link.name][1].apply(link.com) for link in robot.links])
        np.testing.assert_allclose(masses @ centers / masses.sum(), expected["center"], atol=2e-4)
        squares = masses @ (centers - expected["center"]) ** 2
        axes = [poses[link.name][1].as_matrix() for link in robot.links]
        own = sum(np.diag(turn @ link.inertia @ turn.T) for turn, link in zip(axes, robot.links, strict=True))
        np.testing.assert_allclose(own + squares.sum() - squares, expected["moments"], rtol=tolerance)


@pytest.mark.parametrize("robot", [KUKA_ALLEGRO, *ROBOTS.values()], ids=lambda robot: robot.name)
def test_inertias_are_physical(robot):
    for link in robot.links:
        small, middle, large = np.linalg.eigvalsh(link.inertia)
        assert small > 0, link.name
        assert small + middle >= large, link.name


def extent(robot, name):
    """Return the lowest and the highest coordinates of a link's colliders, in its own frame."""
    points = []
    for shape in next(link for link in robot.links if link.name == name).colliders:
        ends = [getattr(shape, end) for end in ("lower", "upper", "start", "end", "center") if hasattr(shape, end)]
        points += [np.add(end, sign * getattr(shape, "radius", 0)) for end in ends for sign in (-1, 1)]
    return np.min(points, axis=0), np.max(points, axis=0)


@pytest.mark.parametrize(
    ("robot", "finger", "thumb"), [(ROBOTS["allegro"], 0.062, 0.077), (KUKA_ALLEGRO, 0.037, 0.052)]
)
def test_the_allegro_hands_colliders_reach_as_far_as_its_meshes(robot, finger, thumb):
    """Only the hand on its own has fingertips."""
    for name, reach in (("index", finger), ("middle", finger), ("ring", finger), ("thumb", thumb)):
        assert extent(robot, f"{name}_link_3")[1][0] == pytest.approx(reach, abs=1e-3)
    np.testing.assert_allclose(
        extent(robot, "palm_link"), [(-0.0579, -0.0499, -0.0983), (0.0423, 0.0674, 0)], atol=1e-3
    )
    np.testing.assert_allclose(np.ptp(extent(robot, "thumb_link_0"), axis=0), (0.034, 0.0455, 0.0433), atol=1e-3)


def test_the_a1s_trunk_reaches_over_its_camera():
    np.testing.assert_allclose(
        extent(ROBOTS["a1"], "trunk"), [(-0.09, -0.097, -0.057), (0.29, 0.097, 0.057)], atol=1e-3
    )


def test_neighbours_reach_through_gimbals_and_welds():
    pairs = set(HUMANOID.neighbours())
    assert {
        ("pelvis", "left_thigh"),
        ("torso", "head"),
        ("head", "lower_waist"),
        ("left_upper_arm", "left_hand"),
    } < pairs
    assert not {("right_thigh", "left_thigh"), ("torso", "pelvis"), ("left_thigh", "left_foot")} & pairs


def test_crossed_legs_touch():
    poses = np.zeros((2, 21))
    poses[1, [3, 9]] = 0.25
    assert touches_itself(HUMANOID, poses).tolist() == [False, True]


def test_cache_is_reused_and_mends_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    path = cached_usd(KUKA_ALLEGRO)
    text, inode = path.read_text(), path.stat().st_ino
    assert path.is_relative_to(tmp_path)
    assert cached_usd(KUKA_ALLEGRO).stat().st_ino == inode
    path.write_text(text[:100])
    assert cached_usd(KUKA_ALLEGRO).read_text() == text


def test_unwritable_cache_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(OSError, match="Set XDG_CACHE_HOME"):
        cached_usd(KUKA_ALLEGRO)
