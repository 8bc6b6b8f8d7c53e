"""The parkour course and reward, against values worked out by hand."""

from math import exp, pi

import numpy as np
import pytest
import torch

from isaaclab_sapg.tasks.parkour import tiles
from isaaclab_sapg.tasks.parkour.course import Course
from isaaclab_sapg.tasks.parkour.env_cfg import CourseCfg, ParkourEnvCfg
from isaaclab_sapg.tasks.parkour.rules import Motion, Situation, reward_terms


def terms(before=(0.0, 0.0, 0.0), motion=(0.0, 0.0, 0.0), **changes):
    """Return the terms per second that are not zero, for a robot that stands with its back to the waypoint."""
    values = {
        "to_waypoint": [3.0, 4.0], "heading": 50.0, "world_velocity": [0.0] * 3, "commanded_speed": 0.5,
        "velocity": [0.0] * 3, "angular_velocity": [0.0] * 3, "gravity": [0.0, 0.0, -1.0], "joint_offsets": [0.0] * 12,
        "body_forces": [[0.0] * 3] * 9, "foot_forces": [[0.0] * 3] * 4, "feet_near_edge": [False] * 4,
        "on_flat": False, "level": 3,
    }  # fmt: skip
    now = Situation(**{key: torch.tensor([value]) for key, value in (values | changes).items()})
    motions = (Motion(*(torch.full((1, 12), x) for x in side)) for side in (motion, before))
    result = {name: term.item() / 0.02 for name, term in reward_terms(ParkourEnvCfg(), now, *motions).items()}
    assert sum(result.values()) == pytest.approx(max(sum(result.values()) - result["floor"], 0), abs=1e-5)
    return pytest.approx({name: x for name, x in result.items() if abs(x) > 1e-12 and name != "floor"}, rel=1e-4)


def test_tracking_terms():
    assert terms(world_velocity=[0.5, 0.0, 9.0]) == {"progress": 1.5 * 0.3 / 0.5}
    assert terms(world_velocity=[3.0, 4.0, 0.0]) == {"progress": 1.5}
    assert terms(world_velocity=[-3.0, -4.0, 0.0]) == {"progress": -15}
    assert terms(to_waypoint=[0.0, 1.0], heading=-3.0) == {"heading": 0.5 * exp(-pi / 2 - 3)}


def test_posture_terms():
    moving = {"velocity": [9.0, 9.0, 2.0], "angular_velocity": [1.0, 2.0, 9.0], "gravity": [0.3, 0.4, -0.87]}
    assert terms(**moving) == {"vertical_speed": -2, "roll_pitch_rate": -0.25}
    assert terms(**moving, on_flat=True) == {"vertical_speed": -4, "roll_pitch_rate": -0.25, "tilt": -0.25}
    assert terms(joint_offsets=[0.1, 0.2, 0.0] * 4) == {"hip_error": -0.5 * 0.04, "joint_error": -0.04 * 0.2}


def test_smoothness_terms():
    assert terms(before=(1.0, 4.0, 1.0), motion=(3.0, 10.0, 3.0)) == {
        "action_change": -0.1 * 48**0.5,
        "torque_change": -1e-7 * 12 * 36,
        "torque": -1e-5 * 1200,
        "joint_acceleration": -2.5e-7 * 12 * 100**2,
    }


def test_contact_terms():
    assert terms(body_forces=[[0.0, 0.11, 0.0]] * 2 + [[0.09, 0.0, 0.0]] * 7) == {"collision": -20}
    assert terms(foot_forces=[[3.0, 2.7, 1.0]] * 4) == {"stumble": -1}
    feet = {"foot_forces": [[3.0, 2.6, 1.0]] * 3 + [[0.0, 0.0, 1.0]], "feet_near_edge": [True, True, False, True]}
    assert terms(**feet) == {}
    assert terms(**feet, level=4) == {"edge": -2}


def shaped(kind, difficulty, seed):
    """Return a tile's heights, its waypoints, and the heights at those."""
    tile = tiles.Tile(np.random.default_rng(seed))
    waypoints = np.array(tiles.KINDS[kind](tile, difficulty))
    cells = ((waypoints + np.array([0, 2])) / 0.05).round().astype(int)
    return tile.heights, waypoints, tile.heights[tuple(cells.T)]


def runs(mask):
    """Return the lengths [m] of the stretches along the tile in which `mask` holds."""
    return 0.05 * np.diff(np.flatnonzero(np.diff(mask, prepend=False, append=False)))[::2]


@pytest.mark.parametrize("seed", range(10))
def test_tiles(seed):
    for kind in tiles.KINDS:
        for difficulty in (0, 1):
            heights, waypoints, ground = shaped(kind, difficulty, seed)
            assert waypoints.shape == (8, 2)
            assert (np.diff(waypoints[:, 0]) > 0).all()
            assert not heights[:47].any()
            assert np.abs(ground).max() < (1.4 if kind == "steps" else 0.02)
    assert not shaped("flat", 1, seed)[0].any()
    np.testing.assert_allclose(shaped("steps", 1, seed)[2], 0.45 * np.array([0, 1, 2, 3, 3, 2, 1, 0]), atol=1e-6)
    np.testing.assert_allclose(runs(shaped("gaps", 1, seed)[0].max(axis=1) < 0), [0.8] * 6, atol=0.051)
    tops = shaped("hurdles", 1, seed)[0].max(axis=1)
    np.testing.assert_allclose(runs(tops > 0), [0.4] * 6, atol=0.051)
    assert 0.2 <= tops[tops > 0].min() <= tops.max() <= 0.4
    heights, waypoints, _ = shaped("stones", 1, seed)
    assert 0.22 < heights.max() <= 0.25 + 1e-6
    assert (waypoints[1:6, 1] * waypoints[2:7, 1] < 0).all()


def test_course():
    cfg = CourseCfg(num_levels=2, kinds=["flat", "steps"], columns_per_kind=1, roughness_range=(0.03, 0.03))
    course = Course(cfg)
    assert course.terrain_origins.tolist() == [[[-17, -2, 0], [-17, 2, 0]], [[1, -2, 0], [1, 2, 0]]]
    np.testing.assert_allclose(course.height_at(course.waypoints[:, 1, 3]), [0.3, 1.35], atol=0.03)
    vertices = torch.tensor(course.terrain_mesh.vertices[::97]).float()
    torch.testing.assert_close(course.height_at(vertices), vertices[:, 2])
    bumps = vertices[vertices[:, 1] < -0.1]
    assert 0.02 < bumps[:, 2].abs().max() <= 0.03
    assert not course.is_near_edge(bumps).any()
    assert course.is_near_edge(torch.tensor([[x, 2.0] for x in (2.35, 2.45, 2.5, 2.6)])).tolist() == [0, 1, 1, 0]
    assert torch.equal(Course(cfg).waypoints, course.waypoints)
