"""The aids of presets=cpu change what the learner sees and gets, and leave the task's own score alone."""

import json

import pytest
import torch
from isaaclab.utils.math import matrix_from_quat, random_orientation
from scipy.spatial.transform import Rotation

from isaaclab_sapg.cli import main
from isaaclab_sapg.tasks.common.box_features import cube_attitude, to_surface
from tests.support.sim import simulated


def test_a_cube_has_one_attitude_whichever_face_is_which():
    torch.manual_seed(0)
    axes = matrix_from_quat(random_orientation(2, "cpu"))
    attitudes = cube_attitude(axes[0] @ torch.tensor(Rotation.create_group("O").as_matrix()).float())
    torch.testing.assert_close(attitudes, attitudes[:1].expand(24, 3, 3))
    assert (cube_attitude(axes)[1] - attitudes[0]).abs().max() > 0.05


def test_the_way_to_a_box_ends_on_its_surface():
    quarter_turn = torch.tensor([[[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]])  # The long side then lies along y.
    points = torch.tensor([[[3.0, 0, 0], [0, 3, 2], [0.5, 1, 0]]])
    ways = to_surface(points, quarter_turn, torch.tensor([[4.0, 2, 2]]))
    assert ways.tolist() == [[[-2, 0, 0], [0, -1, -1], [0, 0, 0]]]


@pytest.mark.integration
@pytest.mark.parametrize("task", ["AllegroHand", "Reorient"])
def test_the_reward_less_the_shaping_is_that_of_the_unaided_task(task):
    def rewards(*overrides):
        with simulated(4, *overrides, task=task, physics="mujoco_cpu") as env:
            rng, seen = torch.Generator().manual_seed(0), []
            for _ in range(30):
                obs, reward, _, _, extras = env.step(torch.randn(env.actions.shape, generator=rng))
                seen.append(torch.stack((reward, extras.get("shaping", 0 * reward))))
            assert obs["policy"].shape[1] == env.cfg.observation_space
        return torch.stack(seen).unbind(1)

    (plain, _), (shaped, shaping) = (
        rewards(),
        rewards("presets=cpu", *["env.palm_control=paper"] * (task == "Reorient")),
    )
    assert shaping.abs().mean() > 0.01
    torch.testing.assert_close(shaped - shaping, plain, atol=1e-3, rtol=1e-4)


@pytest.mark.integration
def test_the_teacher_scores_through_palm_control():
    with simulated(24, "presets=cpu", task="Regrasp") as env:
        (obs, _), scored = env.reset(), torch.zeros(24, dtype=torch.bool, device=env.device)
        for _ in range(240):
            before = env.joint_targets[:, 0, :7].clone()
            obs, *_, extras = env.step(obs["teacher"])
            scored |= extras["episode_metrics"]["successes"] > 0
            moved = (env.joint_targets[:, 0, :7] - before)[~env.reset_buf]
            assert moved.abs().max() <= env.cfg.arm_speed * env.step_dt + 1e-5
        assert obs["policy"].shape[1] == env.cfg.observation_space
        assert scored.sum() >= 8


@pytest.mark.integration
def test_letting_go_of_a_stack_earns_the_learner_more_than_hovering_for_ever():
    with simulated(4, "presets=cpu", task="FrankaStack") as env:
        obs, _ = env.reset()
        while not (env.extras.get("episode_metrics", {}).get("success_rate", torch.zeros(1)) > 0).any():
            assert env.common_step_counter < 300
            obs, reward, *_, extras = env.step(obs["teacher"])
        assert obs["policy"].shape[1] == env.cfg.observation_space
        won, hovering = extras["episode_metrics"]["success_rate"] > 0, 1.5 + 2.0
        assert (reward - extras["shaping"])[won].tolist() == [16] * won.sum()
        assert reward[won].min() > hovering / (1 - 0.98)


@pytest.mark.integration
@pytest.mark.parametrize(("task", "least"), [("ShadowHand", 2), ("Reorient", 0.3), ("Regrasp", 0.5)])
def test_a_pretrained_policy_scores(task, least, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    short = ["--num_envs", "16", "env.episode_length_s=4", *["env.goal.max_successes=2"] * (task != "ShadowHand")]
    assert (
        main(["evaluate", "--task", f"Isaac-SAPG-{task}", "--checkpoint", "pretrained", "--output", "a.json", *short])
        == 0
    )
    assert json.loads((tmp_path / "a.json").read_text())["policies"]["0"]["successes"]["mean"] > least


@pytest.mark.integration
@pytest.mark.parametrize("task", ["FrankaStack", "FrankaPush"])
def test_a_pretrained_franka_succeeds(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    short = ["--num_envs", "8", "env.episode_length_s=2.5", "--output", "a.json"]
    assert main(["evaluate", "--task", f"Isaac-SAPG-{task}", "--checkpoint", "pretrained", *short]) == 0
    assert json.loads((tmp_path / "a.json").read_text())["policies"]["0"]["success_rate"]["mean"] > 0.7


@pytest.mark.integration
def test_the_pretrained_humanoid_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    short = ["--num_envs", "8", "env.episode_length_s=3", "--output", "a.json"]
    assert main(["evaluate", "--task", "Isaac-SAPG-Humanoid", "--checkpoint", "pretrained", *short]) == 0
    standing_still = 180 * 2.6
    assert json.loads((tmp_path / "a.json").read_text())["policies"]["0"]["return"]["mean"] > 2 * standing_still
