"""On a GPU, PhysX drops what does not fit into its buffers, and tells nobody."""

import pytest
from isaaclab_ov.physics import OvPhysxCfg
from isaaclab_physx.physics import PhysxCfg

from isaaclab_sapg.physics.physx import size_buffers
from tests.support.sim import idle, simulated


@pytest.mark.parametrize("engine", [PhysxCfg, OvPhysxCfg])
def test_buffers_grow_with_the_environments_and_keep_a_users_size(engine):
    few, many = engine(), engine(gpu_found_lost_pairs_capacity=1234)
    size_buffers(few, 16)
    size_buffers(many, 24_576)
    assert few.to_dict() == engine().to_dict()
    assert many.gpu_max_rigid_patch_count >= 2**22
    assert many.gpu_max_rigid_contact_count >= 2**23
    assert many.gpu_found_lost_pairs_capacity == 1234


@pytest.mark.integration
def test_physx_logs_no_count_of_overflows():
    pytest.importorskip("ovphysx")
    with simulated(2, task="AllegroHand", physics="physx") as env:
        log = idle(env)[-1]["log"]
        assert "Physics/diverged" in log
        assert "Physics/overflowed" not in log
        assert "overflowed" not in env.fault_counts
