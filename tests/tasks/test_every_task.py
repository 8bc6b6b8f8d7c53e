"""What must hold for every task. With --all-backends, this is the full matrix."""

import io
import json
import math
import re

import numpy as np
import pytest
import torch
from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper
from scipy.spatial.transform import Rotation

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.envs.providers import load_experiment
from isaaclab_sapg.training.metadata import policy_metadata
from tests.support.clearance import Clearance
from tests.support.resting import check_rest
from tests.support.robots import PROBE, PUBLIC
from tests.support.sim import LEGGED, TASKS, place_robot, read, simulated
from tests.support.toy import plain
from tests.support.traffic import Traffic

pytestmark = pytest.mark.integration

# Observations, actions, control rate, step limit, and the metric besides the return.
SPEC = {
    "Reorient": (117, 23, 60, 600, "successes"),
    "Regrasp": (99, 23, 60, 400, "successes"),
    "Throw": (99, 23, 60, 300, "successes"),
    "TwoArm-Reorient": (196, 46, 60, 600, "successes"),
    "TwoArm-Regrasp": (169, 46, 60, 400, "successes"),
    "TwoArm-Reorient-Obstacle": (196, 46, 60, 600, "successes"),
    "ShadowHand": (211, 20, 60, 600, "successes"),
    "AllegroHand": (88, 16, 30, 600, "successes"),
    "Anymal": (48, 12, 50, 2500, "return"),
    "Parkour": (753, 12, 50, 1000, "level"),
    "Humanoid": (108, 21, 60, 1000, "return"),
    "HumanoidRun": (67, 21, 40, 1000, "return"),
    "FrankaStack": (19, 7, 60, 300, "success_rate"),
    "FrankaPush": (19, 7, 60, 300, "success_rate"),
}
ROBOT_OF = {
    "Anymal": "anymal", "Parkour": "a1", "FrankaPush": "franka", "AllegroHand": "allegro", "ShadowHand": "shadow",
    "Humanoid": "humanoid",
}  # fmt: skip


@pytest.fixture(scope="module", params=TASKS)
def task(request):
    return request.param


@pytest.fixture(scope="module")
def env(task, physics):
    """One simulator serves all of a task's tests. The last one changes the task's settings."""
    with simulated(16, task=task, physics=physics) as env:
        yield env


def test_it_has_the_papers_sizes_and_the_public_robot(env, task):
    num_obs, num_actions, rate, limit, _ = SPEC[task]
    assert (env.cfg.observation_space, env.cfg.action_space) == (num_obs, num_actions)
    assert (round(1 / env.step_dt), env.max_episode_length) == (rate, limit)
    if task in ROBOT_OF:
        check_robot(env, PUBLIC[ROBOT_OF[task]])


def test_every_joint_has_room_to_reach_both_limits(env, physics):
    if physics != "mujoco_cpu":
        pytest.skip("native MuJoCo answers for all backends")
    robot, rng = Clearance(env), np.random.default_rng(0)
    default = read(env.robot.data.default_joint_pos)[0].clip(robot.lower, robot.upper)
    anywhere = rng.uniform(robot.lower, robot.upper, (100, len(default)))
    poses = default + np.linspace(0, 1, 100)[:, None] * (anywhere - default)
    assert not robot.overlaps(default)
    for joint, name in enumerate(env.robot.joint_names):
        assert any(robot.can_sweep(joint, pose) for pose in poses), name


def test_every_free_object_comes_to_rest(env, task):
    if task in LEGGED:
        pytest.skip("it has none")
    check_rest(env)


def test_random_actions_keep_everything_finite(env, task):
    obs, _ = env.reset()
    for _ in range(200):
        assert obs["policy"].shape == (env.num_envs, SPEC[task][0])
        obs, rewards, *_ = env.step(torch.randn_like(env.actions))
        assert obs["policy"].isfinite().all()
        assert rewards.isfinite().all()
    assert not any(env.fault_counts.values())


def check_robot(env, public):
    robot = env.robot.data
    added = env.body_parameters[0, 0].item() if hasattr(env, "body_parameters") else 0
    assert read(robot.body_mass)[0].sum() - added == pytest.approx(public["mass"], abs=2e-3)
    for expected in public["poses"]:
        place_robot(env, expected["angles"])
        root, links = read(robot.root_link_pose_w)[0], read(robot.body_link_pose_w)[0]
        links = links[[env.robot.body_names.index(name) for name in public["links"]]]
        points = links[:, :3] + Rotation.from_quat(links[:, 3:]).apply(PROBE) - root[:3]
        np.testing.assert_allclose(Rotation.from_quat(root[3:]).inv().apply(points), expected["points"], atol=1e-3)


def test_an_exports_metadata_gives_the_commands_that_the_task_really_sends(env):
    info = json.loads(json.dumps(policy_metadata(env, {}, ["policy"]), allow_nan=False))
    assert sum(term["size"] for term in info["observations"]) == env.cfg.observation_space
    assert info["control_rate"] == pytest.approx(1 / env.step_dt)
    robots = [env.scene[name] for name in ("robot", "second_robot") if name in env.scene.articulations]

    def sent(field):
        return np.concatenate([read(getattr(robot.actuators.target_command, field))[0] for robot in robots])

    before, actions = sent("position"), torch.empty_like(env.actions).uniform_(-1, 1)
    env._command(actions)
    for part, a in zip(info["actions"], actions[0].split([part["size"] for part in info["actions"]]), strict=True):
        joints = [info["joint_names"].index(name) for name in part["joint_names"]]
        expected = part["offset"] + part["scale"] * read(a)
        if part["kind"] == "joint_position_from_target":
            expected = np.clip(before[joints] + expected, *part["clip"])
        if joints:
            field = "effort" if part["kind"] == "joint_effort" else "position"
            np.testing.assert_allclose(sent(field)[joints], expected, atol=1e-4)

    # What a start-up event may randomise, and the task's own copies of it.
    fields = "default_joint_pos", "joint_pos_limits", "joint_stiffness", "joint_armature", "joint_effort_limits"
    buffers = [getattr(robot.data, field).torch for robot in robots for field in fields]
    buffers += [getattr(env, name) for name in ("_lower", "_upper") if hasattr(env, name)]
    originals = [buffer.clone() for buffer in buffers]
    for buffer in buffers:
        buffer += 0.05
    assert policy_metadata(env, {}, ["policy"]) == info
    for buffer, original in zip(buffers, originals, strict=True):
        buffer.copy_(original)


def test_a_diverged_environment_is_reset(env, physics):
    if physics == "physx":
        pytest.skip("PhysX refuses a state that is not finite")
    velocity = env.robot.data.joint_vel.torch.clone()
    velocity[3] = torch.nan
    env.robot.write_joint_velocity_to_sim_index(velocity=velocity)
    for step in range(3):
        obs, rewards, terminated, _, extras = env.step(torch.zeros_like(env.actions))
        assert step or terminated[3]
        assert obs["policy"].isfinite().all()
        assert rewards.isfinite().all()
        assert all(math.isfinite(value) for value in extras["log"].values())
    assert env.fault_counts["diverged"] == 1


def test_asking_for_last_observations_changes_nothing_else(env):
    """An off-policy learner makes the task observe twice in a step that resets."""
    env.reset()
    env.step(torch.zeros_like(env.actions))
    env.cfg.compute_final_obs = True
    env.episode_length_buf[0] = 10**5
    obs, _, terminated, timed_out, extras = env.step(torch.zeros_like(env.actions))
    env.cfg.compute_final_obs = False
    goes_on = ~(terminated | timed_out)
    assert goes_on.any()
    assert (extras["final_obs"]["policy"][0] != obs["policy"][0]).any()
    torch.testing.assert_close(extras["final_obs"]["policy"][goes_on], obs["policy"][goes_on])


def test_a_student_sees_only_what_a_robot_measures(env):
    if not hasattr(env.cfg, "student_observations"):
        pytest.skip("it has no such group")
    env.cfg.student_observations = True
    try:
        obs, _ = env.reset()
        names = [term["name"] for term in policy_metadata(env, {}, ["student"])["observations"]]
    finally:
        env.cfg.student_observations = False
    assert obs["student"].isfinite().all()
    assert "joint_vel" in names
    assert not [name for name in names if re.search("lin_vel|(cube|object).*vel|wrench|effort|reward|closest", name)]


def test_it_trains_without_waiting_for_the_device(env, task, physics, tmp_path):
    metric = SPEC[task][-1]
    cfg = load_experiment(f"Isaac-SAPG-{task}", "ecpo", None, ["presets=cpu_unaided"], env.device).train_cfg
    env.cfg.episode_length_s = 10 * env.step_dt
    runner = EnsembleRunner(RslRlVecEnvWrapper(env, cfg["clip_actions"]), cfg, tmp_path, env.device)
    before = runner.alg.actor.latents.clone()
    runner.learn(1)
    if physics == "physx":  # Its backend's own traffic is not ours to count.
        runner.learn(1)
    else:
        check_traffic(runner, task)
    assert (runner.alg.actor.latents != before).all()
    assert math.isfinite(runner.alg.report.scalars[f"Ensemble/leader_{metric}"])
    file = io.BytesIO()
    torch.save(runner.alg.save(), file)
    other = EnsembleRunner(runner.env, cfg, device=env.device)
    other.alg.load(torch.load(io.BytesIO(file.getvalue()), weights_only=True), None, True)
    assert plain(other.alg.save()) == plain(runner.alg.save())


def check_traffic(runner, task):
    """From one call of the environment's step to the next: with resets, the policy, the storage and the logger."""
    env, step, traffic, steps = runner.env.unwrapped, runner.env.step, Traffic(), []
    if hasattr(env, "curriculum"):  # With successes, and with the curriculum's check.
        env.curriculum.tolerance, env.cfg.goal.steps_per_success, env.cfg.curriculum.interval = 10.0, 2, 1

    def counted(actions):
        env.episode_length_buf[:2] = 10**5
        steps.append((*traffic.take(), env.reset_buf.clone()))
        return step(actions)

    runner.env.step = counted
    with traffic:
        runner.learn(1)
    runner.env.step = step
    assert any(resets.any() for *_, resets in steps[1:])
    expected = 2 if task.startswith("Franka") else 1  # Isaac Lab's controller looks for singular inertias.
    assert all((len(reads), uploads) == (expected, []) for reads, uploads, *_ in steps[1:]), steps[1:]
