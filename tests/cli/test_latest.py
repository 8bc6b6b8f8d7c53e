"""Which run a command takes when it is given none."""

import json
import os
from pathlib import Path

import pytest

from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.locating import find_checkpoint


@pytest.fixture(autouse=True)
def _an_older_run(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    write_run("logs/rsl_rl/walk_sapg/older", time=1)


def write_run(name, time, task="Walk"):
    (folder := Path(name)).mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps({"task": task, "metadata": {"request": {"task": task}}}))
    (folder / "model_0.pt").touch()
    os.utime(folder / "model_0.pt", (time, time))
    return folder.resolve()


@pytest.mark.parametrize("name", ["logs/walk", "logs/sweeps/small/Walk/sapg/seed_0"])
def test_the_latest_run_may_lie_anywhere_in_logs(name):
    newer = write_run(name, time=2)
    other = write_run("logs/throw", time=3, task="Throw")
    write_run("logs/pretrained/Walk", time=4)
    assert [find_checkpoint("latest", task) for task in ("Walk", "module:Walk", None)] == [newer, newer, other]


def test_links_to_other_disks_are_followed_once():
    newer = write_run("../scratch/walk", time=2)
    Path("logs/scratch").symlink_to(newer.parent)
    (newer / "back").symlink_to(Path("logs").resolve())
    assert find_checkpoint("latest", None) == newer


def test_a_damaged_run_is_not_passed_over_for_an_older_one():
    (write_run("logs/rsl_rl/walk_sapg/newer", time=2) / "run.json").write_text("{")
    with pytest.raises(InputError, match=r"newer/run\.json is damaged"):
        find_checkpoint("latest", None)
