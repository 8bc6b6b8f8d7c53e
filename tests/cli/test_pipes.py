"""A command whose reader has gone, as after `| head`, ends without a traceback."""

import os
import subprocess
import sys
from contextlib import contextmanager, redirect_stdout

import pytest

from isaaclab_sapg.cli import main
from tests.support.processes import ROOT
from tests.support.toy import make_runner


@contextmanager
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        yield pipe


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_ends_a_command_quietly(unbuffered):
    command, environment = [sys.executable, ROOT / "scripts/report.py", "--help"], {"PYTHONUNBUFFERED": unbuffered}
    with closed_pipe() as pipe:
        result = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, env=os.environ | environment, check=False)
    assert (result.returncode, result.stderr) == (141, b"")


def test_training_saves_before_it_stops(tmp_path, monkeypatch):
    runner = make_runner(log_dir=tmp_path)
    monkeypatch.setattr("isaaclab_sapg.cli.train.run", lambda _: runner.learn(5))
    with closed_pipe() as pipe, redirect_stdout(pipe), pytest.raises(SystemExit, match="75"):
        main(["train"])
    assert make_runner(log_dir=tmp_path).resume() == 1
