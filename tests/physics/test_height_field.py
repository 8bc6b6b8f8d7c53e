"""Our contacts between a sphere and a height field, against MuJoCo's own and against the geometry."""

import mujoco
import numpy as np
import pytest

from isaaclab_sapg.physics.mujoco_height_field import exact_spheres

RADIUS = 0.02
SCENE = f"""
<mujoco>
  <asset><hfield name="other" nrow="2" ncol="2" size="1 1 1 1"/><hfield name="f" nrow="9" ncol="13" size=".3 .2 .06 .1"/></asset>
  <worldbody>
    <geom type="hfield" hfield="f" pos="1 2 3" euler="10 20 30"/>
    <body><freejoint/><geom size="{RADIUS}"/></body>
  </worldbody>
</mujoco>"""  # noqa: E501


@pytest.fixture(scope="module")
def spots():
    """A rough, tilted field, and points on it that MuJoCo's rays found, with its upward axis."""
    model, rng = mujoco.MjModel.from_xml_string(SCENE), np.random.default_rng(0)
    model.hfield_data[:] = rng.uniform(size=model.nhfielddata)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    axes = data.geom_xmat[0].reshape(3, 3)
    starts = data.geom_xpos[0] + rng.uniform((-0.25, -0.15, 1), (0.25, 0.15, 1), (200, 3)) @ axes.T
    up = axes[:, 2].copy()
    return model, [start - mujoco.mj_rayHfield(model, data, 0, start, -up) * up for start in starts], up


def deepest_contact(model, center):
    data = mujoco.MjData(model)
    data.qpos[:3] = center
    mujoco.mj_forward(model, data)
    contact = data.contact[int(data.contact.dist.argmin())] if data.ncon else None
    return contact and np.concatenate(([contact.dist], contact.pos, contact.frame[:3]))


def test_shallow_contacts_are_mujocos(spots):
    model, points, up = spots
    for point in points:
        stock = deepest_contact(model, point + 0.9 * RADIUS * up)
        with exact_spheres():
            ours = deepest_contact(model, point + 0.9 * RADIUS * up)
            assert deepest_contact(model, point + 4 * RADIUS * up) is None
        np.testing.assert_allclose(ours[:4], stock[:4], atol=2e-4)
        np.testing.assert_allclose(ours[4:], stock[4:], atol=0.02)


def test_a_buried_sphere_is_pushed_up_where_mujoco_pushes_it_sideways(spots):
    model, points, up = spots
    with exact_spheres():
        ours = np.array([deepest_contact(model, point - RADIUS * up) for point in points])
    stock = np.array([deepest_contact(model, point - RADIUS * up) for point in points])
    slope_cosine = ours[:, 4:] @ up
    assert slope_cosine.min() > 0.5
    np.testing.assert_allclose(ours[:, 0], -RADIUS * slope_cosine - RADIUS, atol=1e-6)
    assert np.mean(stock[:, 4:] @ up < 0.01) > 0.5
