"""No key reaches a run folder, a report or a message. tests/algorithms/ensemble/test_wandb.py checks the uploads."""

import pytest

from isaaclab_sapg.cli import main
from isaaclab_sapg.runs.stored import read_settings
from tests.support.repository import KEY, git, holders, with_a_key
from tests.support.toy import make_runner


def test_a_run_records_each_commit_and_the_names_of_changed_files_but_no_diff(tmp_path):
    file, run = with_a_key(tmp_path / "project"), tmp_path / "run"

    def train():
        runner = make_runner("ppo", log_dir=run)
        runner.logger.git_status_repos = [str(file)]
        runner.resume()
        runner.learn(1)
        return git(file.parent, "rev-parse", "HEAD")

    first = train()
    train()
    git(file.parent, "commit", "-qam", "second")
    second = train()
    assert holders(run) == []
    assert (run / "git/project.txt").read_text() == f"commit {first}\n M site.sh\n\ncommit {second}\n\n"


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("api_key", KEY, "<hidden>"),
        ("HF_TOKEN", KEY, "<hidden>"),
        ("db_password", KEY, "<hidden>"),
        ("usd_path", f"https://me:{KEY}@localhost/a.usd", "https://<hidden>@localhost/a.usd"),
        ("usd_path", f"s3://b/a.usd?v=2&X-Amz-Signature={KEY}&x=1", "s3://b/a.usd?v=2&X-Amz-Signature=<hidden>&x=1"),
        ("usd_path", "https://localhost/a@2.usd?version=3", None),
        ("cls_token", "mean", None),
        ("obs_key", "policy", None),
        ("joint_names", "L?_HAA", None),
    ],
)
def test_settings_are_read_without_credentials(name, value, shown, tmp_path):
    """Reports show what this returns, also of a run that recorded a key."""
    (tmp_path / "params").mkdir()
    (tmp_path / "params/env.yaml").write_text(f"camera:\n  {name}: '{value}'\n")
    assert read_settings(tmp_path) == {f"env.camera.{name}": shown or value}


@pytest.mark.parametrize(
    "override",
    [
        f"env.scene.robot.spawn.usd_path=file://me:{KEY}@/missing.usd",
        f"agent.logger={{class_name: Mine, api_key: {KEY}}}",
        f"agent.logger.api_key={KEY}",
    ],
)
def test_an_override_with_a_key_is_refused_and_not_repeated(override, tmp_path, capsys):
    assert main(["train", "--task", "Isaac-SAPG-Anymal", "--run_dir", str(tmp_path / "run"), override]) == 2
    error = capsys.readouterr().err
    assert "seems to hold a key" in error
    assert KEY not in error
    assert not (tmp_path / "run").exists()


@pytest.mark.integration
def test_a_key_in_a_tasks_config_is_not_recorded_and_the_run_resumes(tmp_path, monkeypatch):
    from isaaclab_sapg.tasks.anymal.env_cfg import AnymalEnvCfg

    original = AnymalEnvCfg.__post_init__

    def add_key(cfg):
        original(cfg)
        cfg.camera = {"api_key": KEY}

    monkeypatch.setattr(AnymalEnvCfg, "__post_init__", add_key)
    train = ["train", "--task", "Isaac-SAPG-Anymal", "--num_envs", "8", "--device", "cpu", "--run_dir", str(tmp_path)]
    assert main([*train, "--max_iterations", "1"]) == 0
    assert main([*train, "--max_iterations", "1"]) == 0
    assert holders(tmp_path) == []
    assert holders(tmp_path, "api_key: <hidden>") == ["env.yaml"]
