"""The memory that MuJoCo Warp takes, and the room that it keeps for touching boxes."""

import pytest

from tests.support.memory import warp_gigabytes
from tests.support.sim import idle, simulated

pytestmark = pytest.mark.integration

LEARNER_GB = 3.3


def test_reorient_fits_into_8_gb():
    assert 1 < warp_gigabytes("Reorient") < 8 - LEARNER_GB


@pytest.mark.parametrize(("nccdmax", "overflows"), [(1, True), (3, False)])
def test_too_little_room_for_boxes_is_logged(nccdmax, overflows):
    """Two cubes lie on each world's table."""
    with simulated(
        200, f"env.sim.physics.solver_cfg.nccdmax={nccdmax}", task="FrankaStack", physics="newton_mjwarp"
    ) as env:
        assert (idle(env, 2)[4]["log"]["Physics/overflowed"] > 0) == overflows
