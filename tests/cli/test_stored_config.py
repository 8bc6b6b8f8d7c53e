"""A run's stored config decides, whatever the task's defaults have become. None of this needs a simulator."""

import shutil

import pytest
import yaml

from isaaclab_sapg.cli import main, play
from isaaclab_sapg.core.trees import without
from isaaclab_sapg.runs.comparing import differences
from isaaclab_sapg.runs.stored import read_configs
from isaaclab_sapg.training.trained_run import TrainedRun
from tests.support.processes import ROOT


@pytest.fixture
def run(tmp_path):
    """A run whose task has had other defaults. No override explains them."""
    run = shutil.copytree(ROOT / "tests/fixtures/format_3/anymal_cpo", tmp_path / "run")
    edit(run, "env", lambda env: env.update(action_scale=0.125, joint_scale_range=[0.25, 0.75]))
    edit(run, "agent", lambda agent: agent.update(clip_actions=0.5))
    return run


def edit(run, name, change):
    change(config := read_configs(run)[name])
    (run / f"params/{name}.yaml").write_text(yaml.dump(config))


def resumed(run, capsys, *words):
    status = main(["train", "--task", "Isaac-SAPG-Anymal", "--run_dir", str(run), "--print_config", *words])
    output, messages = capsys.readouterr()
    return yaml.safe_load(output) if status == 0 else None, messages


def played(run, *words):
    args = play.parse(["--checkpoint", str(run), *words])
    return TrainedRun.open(args).experiment(args, play_mode=True, max_envs=None)


def test_resuming_needs_no_setting_again_and_names_what_it_keeps(run, capsys):
    shown, messages = resumed(run, capsys)
    stored = read_configs(run)
    assert differences(stored, without(shown, ["task"])) == []
    assert (shown["agent"]["algo"], shown["env"]["action_scale"], shown["env"]["scene"]["num_envs"]) == (
        "cpo",
        0.125,
        12,
    )
    assert "goes on as it was saved, with env.episode_length_s=0.1" in messages
    assert "[WARNING]" not in messages


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("env.action_scale=0.5", "env.action_scale was 0.125 and is now 0.5"),
        ("agent.clip_actions=1.0", "agent.clip_actions was 0.5 and is now 1.0"),
        ("--num_envs 512", "env.scene.num_envs was 12 and is now 512"),
        ("--seed 1", "seed was 42 and is now 1"),
        ("presets=paper", "another experiment"),
        ("presets=start_bank", "env.start_bank was None and is now 'set'"),
        ("physics=newton_mjwarp", "class_type was"),
        ("agent.algorithm.extensions.mine.class_name=isaaclab_sapg:Extension", "extensions.mine was None"),
        ("agent.algorithm.evolution.warmup=500", "no effect"),
    ],
)
def test_a_typed_setting_that_contradicts_it_is_refused_even_if_it_is_todays_default(run, words, error, capsys):
    shown, messages = resumed(run, capsys, *words.split())
    assert shown is None
    assert error in messages


def test_a_typed_setting_that_agrees_or_is_free_to_change_passes(run, capsys):
    words = "env.action_scale=0.125 presets=cpu --seed -1 agent.save_interval=7 agent.algorithm.micro_batch_size=9"
    agent = resumed(run, capsys, *words.split())[0]["agent"]
    assert (agent["seed"], agent["save_interval"], agent["algorithm"]["micro_batch_size"]) == (42, 7, 9)


def test_play_uses_the_stored_values_under_the_typed_ones(run):
    env_cfg = played(run).env_cfg
    assert (env_cfg.action_scale, env_cfg.joint_scale_range, env_cfg.episode_length_s) == (0.125, (0.25, 0.75), 0.1)
    env_cfg = played(run, "env.action_scale=0.5", "physics=newton_mjwarp").env_cfg
    assert (env_cfg.action_scale, env_cfg.joint_scale_range) == (0.5, (0.25, 0.75))
    assert "MJWarp" in env_cfg.sim.physics.class_type


def test_a_key_that_only_one_side_has_is_restored_or_named(run, capsys):
    def change(env):
        env["removed_since"] = 3
        del env["joint_scale_range"], env["scene"]["ground"]

    edit(run, "env", change)
    assert played(run).env_cfg.scene.ground is None
    assert "cannot keep its env.removed_since, env.joint_scale_range." in capsys.readouterr().out
