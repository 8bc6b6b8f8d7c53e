"""W&B's real client, against a local server that fails when told to."""

import os
import re
import signal
import sys
from functools import partial

import pytest
import torch

from isaaclab_sapg.core.validation import InputError, NonFiniteError
from tests.support.logs import logged_steps
from tests.support.processes import ROOT
from tests.support.repository import KEY, git, with_a_key
from tests.support.toy import ScriptedEnv, ToyEnv, make_runner, ppo_cfg
from tests.support.wandb_server import serving

wandb = pytest.importorskip("wandb")
pytestmark = pytest.mark.integration


@pytest.fixture
def server(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    with serving() as server:
        folders = dict.fromkeys(("DIR", "CONFIG_DIR", "CACHE_DIR", "DATA_DIR"), tmp_path)
        for key, value in {
            "BASE_URL": server.address,
            "API_KEY": "0" * 40,
            "ERROR_REPORTING": False,
            **folders,
        }.items():
            monkeypatch.setenv(f"WANDB_{key}", str(value))
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        yield server
        wandb.teardown()


def logging(folder, env=None):
    choice = {"class_name": "WandbLogWriter", "project_name": "test"}
    return make_runner(env=env, base=ppo_cfg() | {"logger": choice}, log_dir=folder)


def diverge():
    raise NonFiniteError


def test_wandb_learns_how_each_run_ended(server, tmp_path):
    logging(tmp_path / "finished").learn(1)
    ends = {
        NonFiniteError: diverge,
        SystemExit: partial(signal.raise_signal, signal.SIGUSR1),
        KeyboardInterrupt: partial(signal.raise_signal, signal.SIGINT),
    }
    for error, event in ends.items():
        with pytest.raises(error):
            logging(tmp_path / error.__name__, ScriptedEnv({3: event})).learn(2)
    assert server.streamed("exitcode") == [0, 1, 75, 255]
    assert server.streamed("preempting") == [True]


def test_no_key_is_uploaded(server, tmp_path, monkeypatch):
    file, env = with_a_key(tmp_path / "project"), ToyEnv()
    monkeypatch.chdir(file.parent)
    monkeypatch.setattr(sys, "argv", ["train.py", "--key", KEY])
    env.cfg = {"camera": {"api_key": KEY, "address": f"rtsp://user:{KEY}@localhost/stream", "width": 4711}}
    runner = logging(tmp_path / "run", env)
    runner.add_git_repo_to_log(str(file))
    runner.learn(1)
    assert [path for path, body in server.received if KEY.encode() in body] == []
    uploads = dict(server.received)
    assert git(file.parent, "rev-parse", "HEAD").encode() in uploads["/upload/project.txt"]
    assert b"width: 4711" in uploads["/upload/config.yaml"]


def test_a_start_and_an_end_fit_into_a_jobs_warning(server, tmp_path):
    runner = logging(tmp_path)
    runner.learn(1)
    limits = dict(re.findall(r"^(\w+)_SECONDS=(\d+)", (ROOT / "docker/cluster/defaults.sh").read_text(), re.MULTILINE))
    settings = runner.logger.writer.run.settings
    assert 0 < settings.finish_timeout < int(limits["SHUTDOWN"])
    assert 0 < settings.init_timeout < int(limits["WARNING"]) - int(limits["SHUTDOWN"])


def test_a_chain_of_jobs_outlasts_an_outage(server, tmp_path, monkeypatch, capsys):
    """The service fails in the first job, is still down when the second starts, and is back for the third."""

    def fail_and_warn():
        server.status = 503
        signal.raise_signal(signal.SIGUSR1)

    folder = tmp_path / "run"
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "1")
    first = logging(folder, ScriptedEnv({3: fail_and_warn}))
    with pytest.raises(SystemExit, match="75"):
        first.learn(3)

    wandb.teardown()
    with monkeypatch.context() as patch:
        patch.setenv("WANDB_INIT_TIMEOUT", "1")
        second = logging(folder)
        assert second.resume() == 1
        second.learn(1)
        wandb.teardown()
    (offline,) = tmp_path.glob("wandb/offline-run-*")
    assert f"wandb sync {offline}" in capsys.readouterr().out
    assert b"Loss/value" in next(offline.glob("*.wandb")).read_bytes()

    server.status = 200
    third = logging(folder)
    assert third.resume() == 2
    third.learn(1)
    assert third.logger.writer.run.id == first.logger.writer.run.id
    assert not third.logger.writer.run.offline
    assert logged_steps(folder) == [0, 1, 2]


def test_a_new_run_outlasts_an_outage_too(server, tmp_path, monkeypatch):
    server.status = 503
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "1")
    logging(tmp_path / "run").learn(1)
    assert logged_steps(tmp_path / "run") == [0]
    assert list(tmp_path.glob("wandb/offline-run-*"))


def test_a_wrong_key_stops_a_new_run_at_once(server, tmp_path):
    server.status, env = 401, ToyEnv()
    with pytest.raises(InputError, match="W&B refused the run"):
        logging(tmp_path, env).learn(1)
    assert env.steps == 0


def test_curves_go_on_after_the_client_has_died(server, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_CONSOLE", "off")  # A dead client never lets go of stdout, and later tests would feel it.
    runner = logging(tmp_path / "run", ScriptedEnv({11: wandb.teardown}))
    runner.learn(3)
    assert logged_steps(tmp_path / "run") == [0, 1, 2]
    assert torch.load(tmp_path / "run/model_2.pt")["iter"] == 2
