"""mujoco_cpu against newton_mjwarp, from the same states and actions.

Both solve the same model to a tolerance of 1e-6, one in float64 and one in float32. Without contact they differ by
rounding, which 1e-4 covers over half a second. They find different contact points between the same two shapes, so
with contact the tolerances are those of a task: a millimetre, and a percent of the weight.
"""

import numpy as np
import pytest
import torch
from isaaclab.envs import mdp
from isaaclab.sensors import ContactSensorCfg, JointWrenchSensorCfg
from isaaclab.terrains import MeshPitTerrainCfg, TerrainGeneratorCfg, TerrainImporterCfg

from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.tasks.common.randomization import apply_event
from tests.support.sim import CALM, idle, place_object, place_robot, read, simulated, turn_arm_away

pytestmark = pytest.mark.integration

ADDED_MASS = np.array([0.0, 5.0, 10.0, 20.0])


def kuka_scenario(physics):
    with simulated(4, *CALM, physics=physics) as env:
        env.cfg.max_fingertip_distance = None  # The arm turns away from the object, which must not end the episode.
        assert hasattr(env.sim.physics_manager._solver, "stepper") is (physics == "mujoco_cpu")
        result = {"size": read(env.object_size), "joints": []}
        turn_arm_away(env)
        place_object(env, (0, 0, 0.7))
        rng = torch.Generator().manual_seed(0)
        for _ in range(30):
            env.step(0.3 * torch.randn(4, 23, generator=rng).to(env.device))
            result["joints"].append(read(env.robot.data.joint_pos))
        idle(env, 20)
        result["rest"] = read(env.measure().object_pose)[:, 2]
        place_object(env, (0, 0.1, 1.2))
        env.push[:] = env.push.new_tensor([0.3, 0.0, 0.0])
        env.cfg.random_force.decay = 1.0
        env.push_probability[:] = 0
        idle(env, 6)
        return result | {"pushed": read(env.object.data.root_com_vel_w)}


def anymal_scenario(physics):
    def add_sensors(cfg):
        cfg.scene.feet = ContactSensorCfg(prim_path="{ENV_REGEX_NS}/Robot/.._FOOT")
        cfg.scene.wrenches = JointWrenchSensorCfg(prim_path="{ENV_REGEX_NS}/Robot")

    with simulated(4, task="Anymal", physics=physics, edit=add_sensors) as env:
        robot, result = env.robot, {}

        def measure(name):
            idle(env, 100)
            result[name] = {
                "height": read(robot.data.root_link_pos_w)[:, 2],
                "feet": read(env.scene["feet"].data.net_forces_w),
                "torques": read(robot.actuators.applied_effort),
                "wrenches": read(env.scene["wrenches"].data.force),
            }

        place_object(env, (0, 0, 0.57), name="robot")
        place_robot(env, robot.data.default_joint_pos.torch)
        measure("same")
        masses = robot.data.body_mass.torch.clone()
        masses[:, 0] += masses.new_tensor(ADDED_MASS)
        robot.set_masses_index(masses=masses)
        robot.write_joint_stiffness_to_sim_index(
            stiffness=masses.new_tensor([[120], [160], [200], [240]]).repeat(1, 12)
        )
        measure("changed")

        env._reset_idx(torch.tensor([1], dtype=torch.int32, device=env.device))
        idle(env)
        result["after_reset"] = read(robot.data.root_link_pos_w)[:, 2]

        for index, friction in enumerate((1.2, 1.2, 1.5, 2.0)):
            ranges = {f"{kind}_friction_range": (friction, friction) for kind in ("static", "dynamic")}
            rest = {"restitution_range": (0, 0), "num_buckets": 1, "make_consistent": False}
            apply_event(
                mdp.randomize_rigid_body_material, env, torch.tensor([index], device=env.device), **ranges | rest
            )
        idle(env)
        solver = env.sim.physics_manager._solver
        if physics == "mujoco_cpu":  # The thread's data is left with the last world's step.
            result["friction"] = solver.stepper._workers[0].data.contact.friction[:, 0].tolist()
        return result


@pytest.fixture(scope="module")
def kuka():
    return kuka_scenario("mujoco_cpu"), kuka_scenario("newton_mjwarp")


@pytest.fixture(scope="module")
def anymal():
    return anymal_scenario("mujoco_cpu"), anymal_scenario("newton_mjwarp")


def test_joint_trajectories(kuka):
    native, warp = (np.array(result["joints"]) for result in kuka)
    assert np.ptp(native, axis=0).min() > 0.01
    np.testing.assert_allclose(native, warp, atol=1e-4)


def test_resting_heights(kuka):
    native, warp = kuka
    assert np.ptp(native["size"][:, 2]) > 0.02
    np.testing.assert_allclose(native["rest"], warp["rest"], atol=1e-3)
    np.testing.assert_allclose(native["rest"], 0.53 + native["size"][:, 2] / 2, atol=1e-3)


def test_response_to_a_force(kuka):
    native, warp = kuka
    np.testing.assert_allclose(native["pushed"], warp["pushed"], atol=1e-4)
    np.testing.assert_allclose(native["pushed"][:, 0], 0.3 * 0.1 / (400 * native["size"].prod(axis=1)), rtol=1e-4)


@pytest.mark.parametrize("phase", ["same", "changed"])
def test_contact_forces_torques_and_wrenches(anymal, phase):
    native, warp = (result[phase] for result in anymal)
    weight = 9.81 * (52.135 + ADDED_MASS * (phase == "changed"))
    np.testing.assert_allclose(native["feet"][..., 2].sum(axis=1), weight, rtol=0.01)
    for key, tolerance in (("height", 1e-3), ("feet", 5.0), ("wrenches", 5.0), ("torques", 0.5)):
        assert np.abs(native[key]).max() > 20 * tolerance
        np.testing.assert_allclose(native[key], warp[key], atol=tolerance, err_msg=key)


def test_changes_at_run_time_and_partial_resets(anymal):
    native, warp = anymal
    assert (native["changed"]["height"] - native["same"]["height"] > 0.005).all()
    np.testing.assert_allclose(native["after_reset"], warp["after_reset"], atol=1e-3)
    expected = np.where(np.arange(4) == 1, 0.617, native["changed"]["height"])
    np.testing.assert_allclose(native["after_reset"], expected, atol=2e-3)
    assert native["friction"] == [2.0] * 4


def test_threads_do_not_change_the_result():
    results = []
    for threads in (1, 3):
        with simulated(25, f"env.sim.physics.solver_cfg.num_threads={threads}", physics="mujoco_cpu") as env:
            assert len(env.sim.physics_manager._solver.stepper._workers) == threads
            results.append(idle(env, 30)[0]["policy"])
    assert torch.equal(*results)


def test_a_world_that_mujoco_would_reset_is_reported_as_diverged(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with simulated(3, task="HumanoidRun", physics="mujoco_cpu") as env:
        speeds = torch.zeros_like(env.actions)
        speeds[1] = 1e8  # MuJoCo accepts the speed, and finds the acceleration too large.
        env.robot.write_joint_velocity_to_sim_index(velocity=speeds)
        assert idle(env)[2].tolist() == [False, True, False]
        assert env.fault_counts["diverged"] == 1
    assert "unstable" not in "".join(capfd.readouterr())
    assert not list(tmp_path.iterdir())


def on_a_pit(cfg):
    pit = MeshPitTerrainCfg(pit_depth_range=(0.2, 0.2), platform_width=3.0)
    generator = TerrainGeneratorCfg(size=(6.0, 6.0), sub_terrains={"pit": pit})
    cfg.scene.ground = TerrainImporterCfg(prim_path="/World/ground", terrain_generator=generator)


def test_a_concave_mesh_is_refused_by_name():
    with pytest.raises(InputError, match=r"concave mesh /World/ground.*Use physics=newton_mjwarp"):  # noqa: SIM117
        with simulated(1, task="Anymal", physics="mujoco_cpu", edit=on_a_pit):
            pass


@pytest.mark.skipif(torch.cuda.is_available(), reason="with a GPU, mujoco_cpu is not the default")
def test_as_the_default_it_gives_way_in_one_line(capsys):
    with simulated(1, task="Anymal", edit=on_a_pit) as env:
        (line,) = (line for line in capsys.readouterr().out.splitlines() if "mujoco_cpu" in line)
        assert "Using physics=newton_mjwarp" in line
        idle(env, 40)
        assert read(env.robot.data.root_link_pos_w)[0, 2] == pytest.approx(0.48 - 0.2, abs=0.05)
