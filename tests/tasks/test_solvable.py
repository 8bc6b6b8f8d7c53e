"""A script that uses only actions scores in every manipulation task, from the task's own resets."""

import pytest
import torch
from isaaclab.utils.math import quat_error_magnitude

from tests.support import kuka_script
from tests.support.hand_script import KNOT_TIME, HandScript
from tests.support.sim import simulated

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(
    ("task", "num_envs", "steps"),
    [("Regrasp", 24, 340), ("Reorient", 24, 300), ("Throw", 64, 295), ("TwoArm-Regrasp", 32, 340)],
)
def test_the_kuka_lifts_a_box_to_its_goal(task, num_envs, steps, physics):
    with simulated(num_envs, task=task, physics=physics) as env:
        scored, held = kuka_script.play(env, steps)
        assert held.float().mean() > 0.2
        assert scored.any()
        assert not any(env.fault_counts.values())


@pytest.mark.parametrize("task", ["AllegroHand", "ShadowHand"])
def test_a_hand_turns_the_cube_to_a_far_goal(task, physics):
    script = HandScript(task)
    with simulated(1, task=task, physics=physics) as env:
        is_new = True
        seconds = 90 if physics == "physx" else 30  # The script plans on MuJoCo's model, so there it drops more cubes.
        for step in range(round(seconds / env.step_dt)):
            if is_new:
                angle = quat_error_magnitude(env.object.data.root_link_quat_w.torch, env.goal_pose[:, 3:])
            if step % round(KNOT_TIME / env.step_dt) == 0:
                actions = script(env)
            _, _, dropped, timed_out, _ = env.step(actions)
            scored = env.reward_terms["success"] > 0
            if scored and angle > 1.5:
                return
            is_new = scored | dropped | timed_out
        pytest.fail(f"no success in {seconds} s")


@pytest.mark.parametrize("task", ["FrankaStack", "FrankaPush"])
def test_the_franka_places_its_cube(task, physics):
    with simulated(8, "env.teacher=true", task=task, physics=physics) as env:
        (obs, _), results = env.reset(), torch.full((8,), torch.nan, device=env.device)
        for step in range(1, 300):
            obs, rewards, terminated, _, extras = env.step(obs["teacher"])
            first = terminated & results.isnan()
            results[first] = extras["episode_metrics"]["success_rate"][first]
            won = first & (results == 1)
            assert rewards[won].tolist() == [16 if task == "FrankaStack" else 4 * (300 - step)] * won.sum()
            if not results.isnan().any():
                break
        assert results.nansum() >= 6
