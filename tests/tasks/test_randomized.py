"""``presets=randomized``: each value really differs between the environments."""

import pytest
import torch
import warp as wp

from tests.support.sim import idle, place_object, read, simulated, turn_arm_away

pytestmark = pytest.mark.integration

QUIET = "env.random_force.scale=0.0", "env.domain_randomization.action_noise=0.0", 'env.object_families=["cube"]'


@pytest.fixture
def env(physics):
    with simulated(16, "presets=cpu_unaided,randomized", *QUIET, task="Regrasp", physics=physics) as env:
        yield env


@pytest.mark.backends("newton_mjwarp", "physx")
def test_masses_gains_gravity_friction_delay_and_noise(env, physics):
    for values in (env.object.data.body_mass, env.robot.data.body_mass, env.robot.data.joint_stiffness):
        assert 0.05 < read(values)[:, 0].std() / read(values)[:, 0].mean() < 0.25

    turn_arm_away(env)
    place_object(env, (0.0, 0.0, 1.5))
    idle(env, 6)
    gravity = read(env.object.data.root_com_lin_vel_w) / (6 * env.step_dt)
    assert 0.05 < abs(gravity - (0, 0, -9.81)).max() < 0.45
    assert (gravity.std(0).min() > 0.1) == (physics != "physx"), "PhysX has one gravity for all"

    place_object(env, (-0.15, 0.0, 0.556))
    idle(env, 5)
    place_object(env, read(env.object.data.root_link_pos_w) - read(env.scene.env_origins), velocity=(1, 0, 0, 0, 0, 0))
    idle(env, 3)
    assert read(env.object.data.root_com_lin_vel_w)[:, 0].std() > 0.02, "friction brakes the cubes differently"

    env.reset()
    idle(env, 3)
    before, arrivals = env.joint_targets[:, 0, -1].clone(), torch.zeros_like(env.episode_length_buf)
    for _ in range(3):
        env.step(torch.ones_like(env.actions))
        arrivals += env.joint_targets[:, 0, -1] == before
    assert torch.equal(arrivals, env.domain_randomization.delays)
    assert arrivals.unique().tolist() == [0, 1, 2]

    first, second = (env._get_observations()["policy"] for _ in range(2))
    assert (first - second).std().item() == pytest.approx(0.01 * 2**0.5, rel=0.1)


@pytest.mark.parametrize("task", ["Anymal", "AllegroHand"])
def test_the_other_families_have_the_preset(task):
    with simulated(8, "presets=cpu,randomized", task=task) as env:
        assert idle(env, 3)[0]["policy"].isfinite().all()
        frictions = wp.to_torch(env.sim.physics_manager._solver.mjw_model.geom_friction)[..., 0]
        assert frictions.amax(1).std() > 0.1, "MuJoCo takes the larger of two shapes' values"
        assert env.domain_randomization.arriving(torch.zeros_like(env.actions), env._is_fresh).std() > 0.01
