"""Gymnasium's environments, through the wrapper and through the commands."""

import json
import os
import subprocess
import sys

import gymnasium as gym
import imageio.v2 as imageio
import pytest
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import tests.support.counter  # noqa: F401
from isaaclab_sapg import GymnasiumVecEnv
from isaaclab_sapg.cli import main
from isaaclab_sapg.core.validation import InputError
from tests.support.processes import ROOT


def counters(mode, *falls_at):
    makers = [lambda at=at: gym.make("SapgCounter-v0", falls_at=at) for at in falls_at]
    return GymnasiumVecEnv(SyncVectorEnv(makers, autoreset_mode=mode))


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode_gives_the_same_episodes(mode):
    env = counters(mode, 2, 3, 99)
    obs, rewards, dones, extras = zip(*(env.step(torch.zeros(3, 2)) for _ in range(5)), strict=True)

    def by_env(steps):
        return torch.stack(list(steps)).reshape(5, 3).T.int().tolist()

    assert by_env(rewards) == [[1, 2, 1, 2, 1], [1, 2, 3, 1, 2], [1, 2, 3, 1, 2]]
    assert by_env(x["final_obs"]["count"] for x in extras) == by_env(rewards)
    assert by_env(x["count"] for x in obs) == [[1, 0, 1, 0, 1], [1, 2, 0, 1, 2], [1, 2, 0, 1, 2]]
    assert by_env(dones) == [[0, 1, 0, 1, 0], [0, 0, 1, 0, 0], [0, 0, 1, 0, 0]]
    assert by_env(x["time_outs"] for x in extras) == [[0] * 5, [0] * 5, [0, 0, 1, 0, 0]]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_runner_can_shorten_the_first_episodes(mode):
    env = counters(mode, 99, 99)
    env.episode_length_buf = torch.tensor([2, 0])
    obs, _, _, extras = env.step(torch.zeros(2, 2))
    assert (obs["count"][:, 0].tolist(), extras["time_outs"].tolist()) == ([0, 1], [True, False])


def test_bounded_actions_are_scaled_and_observations_flattened():
    obs, *_ = counters(AutoresetMode.NEXT_STEP, 99, 99).step(torch.tensor([[-0.5, -7.0], [3.0, 0.5]]))
    assert obs["last"].tolist() == [[2.5, -7.0], [10.0, 0.5]]
    assert obs["side"].tolist() == [[0, 1]] * 2


def test_a_single_environment_is_refused():
    with pytest.raises(InputError, match="make_vec"):
        GymnasiumVecEnv(gym.make("Pendulum-v1"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("CartPole-v1", "only continuous"),
        ("Pendulum-v1 env.kwargs.gravity=1", "unexpected keyword argument 'gravity'"),
        ("Pendulum-v1 physics=physx", "is for Isaac Lab's tasks"),
        ("Pendulum-v1 agent.actor.hiden_dims=[4]", "Did you mean 'hidden_dims'"),
        ("Pendulum-v1 --algo sac agent.algorithm.replay_size=1e13", "Lower algorithm.replay_size"),
        ("Pendulum-v1 --algo sac --teacher there", "--teacher is for --algo distill"),
        ("Pendulum-v1 env.max_episode_steps=none", "has no time limit"),
        ("Pendulum-v1 --env_id 1", "without --video"),
        ("nowhere:Pendulum-v1", "nowhere cannot be imported"),
        ("Toy-Trap --video", "has no picture"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(arguments, message, tmp_path, capsys):
    assert main(["train", "--run_dir", str(tmp_path / "run"), "--task", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_run_with_dict_observations_resumes_with_its_keywords(tmp_path):
    command = ["train", "--task", "SapgCounter-v0", "--run_dir", str(tmp_path), "--max_iterations"]
    assert main([*command, "1", "--num_envs", "6", "env.kwargs.falls_at=2", "agent.obs_groups.actor=[count]"]) == 0
    assert main([*command, "2"]) == 0
    assert main(["evaluate", "--checkpoint", str(tmp_path), "--output", str(tmp_path / "score.json")]) == 0
    assert json.loads((tmp_path / "score.json").read_text())["policies"]["0"]["return"]["mean"] == 1 + 2
    assert torch.load(tmp_path / "model_1.pt")["num_observations"] == 1


WHOLE_LIFE = """
import sys
from isaaclab_sapg.cli import main

for command in (
    "train --task tests.support.counter:SapgCounter-v0 --algo sac --max_iterations 4 "
    "--run_dir runs/sac agent.clip_actions=1",
    "train --teacher runs/sac --num_envs 4 --max_iterations 1 --run_dir runs/student --video --video_length 3",
    "train --teacher runs/sac --max_iterations 2 --run_dir runs/student",
    "play --checkpoint runs/student --video --video_length 4",
    "evaluate --checkpoint runs --video --video_length 2 --env_id best",
    "report runs",
):
    assert main(command.split()) == 0, command
assert not [name for name in sys.modules if name.partition(".")[0] in ("isaaclab", "warp")]
"""


@pytest.mark.integration
def test_every_command_works_without_isaac_lab(tmp_path):
    subprocess.run(
        [sys.executable, "-c", WHOLE_LIFE], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True
    )
    (clip,) = tmp_path.glob("runs/student/videos/play/*.mp4")
    frames = imageio.mimread(clip)
    assert [round(frame.mean() / 100) for frame in frames] == [1, 2, 0, 1]
    assert "distill" in (tmp_path / "report.html").read_text()
