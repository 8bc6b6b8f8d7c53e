import errno
import fcntl
import os
import random
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from rsl_rl.runners import OnPolicyRunner

from isaaclab_sapg import to_ensemble
from isaaclab_sapg.runs.folder import locked
from isaaclab_sapg.training.runner import EnsembleRunner
from tests.support.logs import logged, logged_steps
from tests.support.processes import finish, start
from tests.support.toy import EVERYTHING, ScriptedEnv, ToyEnv, WindowEnv, make_runner, plain, ppo_cfg
from tests.support.variants import variant_cfg

STEPS = 8


def train_until(folder, total, seed):
    rounds = {"interval": 0, "warmup": 0, "grace": 100, "mutation_rate": 0.5}
    runs = {name: {"algo": "ecpo", "network": name, **EVERYTHING} for name in ("mlp", "lstm")}
    for name, keys in (runs | {"pbt": {"algo": "pbt", "num_policies": 3, "pbt": rounds}}).items():
        random.seed(int(seed))
        np.random.seed(int(seed))
        runner = make_runner(env=WindowEnv(), seed=int(seed), log_dir=Path(folder, name), **keys)
        runner.learn(int(total) - runner.resume())


def saving(folder, env=None, interval=2, base=None, **keys):
    return make_runner(env=env, base=(base or ppo_cfg()) | {"save_interval": interval}, log_dir=folder, **keys)


def crash():
    raise ZeroDivisionError


def crashed_in_iteration_6(folder):
    with pytest.raises(ZeroDivisionError):
        saving(folder, ScriptedEnv({6 * STEPS: crash})).learn(10)


def names(folder):
    return sorted(path.name for path in folder.glob("*.pt"))


def test_a_run_resumed_in_a_new_process_is_the_same_bit_for_bit(tmp_path):
    train_until(tmp_path / "whole", 12, seed=0)
    train_until(tmp_path / "halves", 6, seed=0)
    finish(start(train_until, tmp_path / "halves", 12, 77))
    for run in ("mlp", "lstm", "pbt"):
        folders = [tmp_path / name / run for name in ("whole", "halves")]
        whole, halves = (torch.load(folder / "model_11.pt", weights_only=True) for folder in folders)
        if run == "pbt":
            births = [iteration for iteration, *_ in whole["population"]["rounds"]["lineage"]]
        else:
            births = [birth["iteration"] for birth in whole["evolution_state_dict"]["lineage"]]
        assert min(births) < 6 <= max(births)
        for checkpoint in (whole, halves):
            del checkpoint["resume"]["log"]["seconds"], checkpoint["resume"]["log"]["event_files"]
        assert plain(halves) == plain(whole)
        own = "PBT/best" if run == "pbt" else "Ensemble/ess"
        for tag in ("Ensemble/leader_return", own, "Train/mean_reward", "Loss/learning_rate"):
            assert logged(folders[1], tag) == logged(folders[0], tag) != []


def test_after_a_crash_every_iteration_is_logged_once(tmp_path, capsys):
    crashed_in_iteration_6(tmp_path)
    (events,) = tmp_path.glob("events*")
    events.write_bytes(events.read_bytes()[:-7])  # Cut in the middle of a record.
    (tmp_path / ".partial-123").write_text("half a checkpoint")
    runner = saving(tmp_path)
    assert runner.resume() == 5
    assert "stopped without saving" in capsys.readouterr().out
    runner.learn(5)
    assert logged(tmp_path, "Ensemble/env_steps") == [(step, 24 * STEPS * (step + 1)) for step in range(10)]
    assert len(list(tmp_path.glob("discarded/*"))) == 1
    assert not list(tmp_path.glob(".partial*"))
    assert saving(tmp_path).resume() == 10
    assert "stopped without saving" not in capsys.readouterr().out


@pytest.mark.parametrize("damage", ["empty", "cut", "one bit"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(damage, tmp_path, capsys):
    crashed_in_iteration_6(tmp_path)
    content = bytearray((tmp_path / "model_4.pt").read_bytes())
    weight = torch.load(tmp_path / "model_4.pt")["actor_state_dict"]["model.mlp.0.weight"]
    content[content.index(weight.numpy().tobytes())] ^= 1
    (tmp_path / "model_4.pt").write_bytes(content[: {"empty": 0, "cut": 9000, "one bit": None}[damage]])
    runner = saving(tmp_path)
    assert runner.resume() == 3
    assert "model_4.pt is damaged. Using model_2.pt" in capsys.readouterr().out
    runner.learn(1)
    assert names(tmp_path) == ["best.pt", "model_0.pt", "model_2.pt", "model_3.pt"]
    assert list(tmp_path.glob("discarded/model_4.pt*"))
    assert logged_steps(tmp_path) == [0, 1, 2, 3]


def test_a_full_disk_stops_the_run_and_spoils_nothing(tmp_path, monkeypatch):
    def no_space(descriptor):
        if ".partial" in os.readlink(f"/proc/self/fd/{descriptor}"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    env = ScriptedEnv({3 * STEPS: lambda: monkeypatch.setattr(os, "fsync", no_space)})
    with pytest.raises(OSError, match=r"No space left on device\. Earlier checkpoints are intact"):
        saving(tmp_path, env, base=ppo_cfg() | {"keep_last": 1}).learn(10)
    monkeypatch.undo()
    assert saving(tmp_path).resume() == 3


def test_what_cannot_be_resumed_is_refused_and_left_alone(tmp_path):
    saving(tmp_path).learn(1)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    for keys, message in (
        ({"gamma": 0.5}, "algorithm.gamma was 0.9 and is now 0.5"),
        ({"base": ppo_cfg(std_type="scalar")}, "actor.distribution_cfg.std_type"),
        ({"base": ppo_cfg(steps=4)}, "num_steps_per_env was 8"),
        ({"env": ToyEnv(30)}, "num_envs was 24 and is now 30"),
    ):
        with pytest.raises(ValueError, match=message):
            saving(tmp_path, **keys).resume()
    assert {path: path.read_bytes() for path in before} == before
    assert saving(tmp_path, interval=7, micro_batch_size=16).resume() == 1

    make_runner(runner=OnPolicyRunner).save(tmp_path / "model_1.pt")
    with pytest.raises(ValueError, match="another runner"):
        saving(tmp_path).resume()
    for path in tmp_path.glob("model_*.pt"):
        path.write_text("")
    with pytest.raises(ValueError, match="Every numbered checkpoint"):
        saving(tmp_path).resume()
    assert names(tmp_path) == ["best.pt", "model_0.pt", "model_1.pt"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT])
def test_a_signal_ends_the_iteration_and_saves(number, tmp_path):
    handler = signal.getsignal(number)
    env = ScriptedEnv({3 * STEPS + 2: partial(signal.raise_signal, number)})
    with pytest.raises(KeyboardInterrupt if number == signal.SIGINT else SystemExit) as stop:
        saving(tmp_path, env, interval=100).learn(10)
    assert number == signal.SIGINT or stop.value.code == 75
    assert signal.getsignal(number) == handler
    assert (tmp_path / "stopped").exists()
    runner = saving(tmp_path)
    assert runner.resume() == 4
    runner.learn(2)
    assert logged_steps(tmp_path) == list(range(6))
    assert not (tmp_path / "stopped").exists()


def test_a_second_ctrl_c_stops_at_once(tmp_path):
    env = ScriptedEnv(dict.fromkeys((STEPS + 1, STEPS + 2), partial(signal.raise_signal, signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        saving(tmp_path, env).learn(10)
    assert env.steps == STEPS + 2


def test_a_signal_in_the_last_iteration_lets_the_run_finish(tmp_path):
    saving(tmp_path, ScriptedEnv({STEPS: partial(signal.raise_signal, signal.SIGTERM)})).learn(2)
    assert (tmp_path / "model_1.pt").exists()
    assert not (tmp_path / "stopped").exists()


class PaidEnv(ToyEnv):
    """Pays the window's wage at every step, whatever the actions."""

    def __init__(self, wages, **options):
        super().__init__(fall_rate=0, **options)
        self.wages = wages

    def reward(self, actions):
        return torch.full((self.num_envs,), float(self.wages[self.steps // STEPS]))


def test_the_best_checkpoint_outlives_pruning_and_resuming(tmp_path):
    base = ppo_cfg() | {"keep_last": 2}
    saving(tmp_path, PaidEnv([1, 2, 3, 9, 4, 3, 2], length=STEPS), base=base).learn(7)
    runner = saving(tmp_path, PaidEnv([8, 5], length=STEPS), base=base)
    runner.resume()
    runner.learn(2)
    assert names(tmp_path) == ["best.pt", "model_6.pt", "model_8.pt"]
    best, twin = torch.load(tmp_path / "best.pt"), make_runner(env=PaidEnv([1, 2, 3, 9], length=STEPS))
    twin.learn(4)
    assert (best["iter"], best["score"]) == (3, [9 * STEPS])
    assert plain(best["actor_state_dict"]) == plain(twin.alg.actor.state_dict())


def test_a_task_can_rank_checkpoints_itself(tmp_path):
    env = PaidEnv([3, 1, 2], length=STEPS)
    env.checkpoint_score = lambda results: (0, -results["return"])
    saving(tmp_path, env).learn(3)
    assert torch.load(tmp_path / "best.pt")["iter"] == 1


def test_partial_episodes_do_not_dent_the_return(tmp_path):
    saving(tmp_path, PaidEnv([1] * 9, length=20)).learn(3)
    runner = saving(tmp_path, PaidEnv([1] * 9, length=20))
    runner.resume()
    runner.learn(6, init_at_random_ep_len=True)
    for tag in ("Ensemble/leader_return", "Train/mean_reward"):
        assert logged(tmp_path, tag) == [(step, 20) for step in range(2, 9)]
    assert len(runner.logger.rewbuffer) > 2 * 24


def learn_once(folder):
    saving(folder).learn(1)


def test_two_processes_cannot_write_one_folder(tmp_path):
    with locked(tmp_path):
        assert "Another process is training" in finish(start(learn_once, tmp_path), status=1)
    assert [path.name for path in tmp_path.iterdir()] == [".lock"]


def test_a_file_system_without_locks_warns_and_keeps_no_later_job_out(tmp_path, monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", refuse)
    (tmp_path / ".lock").write_text("12345 another-node")
    saving(tmp_path).learn(1)
    assert "cannot be locked" in capsys.readouterr().out


def test_a_new_run_keeps_its_own_fixed_rate_and_optimiser(tmp_path):
    saving(tmp_path, learning_rate=0.003).learn(1)
    for keys in ({"schedule": "fixed"}, {"optimizer": "rmsprop"}):
        runner = make_runner(learning_rate=0.5**10, **keys)
        runner.load(tmp_path / "model_0.pt")
        assert runner.alg.learning_rate == 0.5**10
        runner.learn(1)


@pytest.mark.parametrize("algo", ["sapg", "stock"])
@pytest.mark.parametrize("has_rnd_means", [True, False])
def test_with_rnd_a_resumed_run_has_its_curves_before_an_episode_ends(algo, has_rnd_means, tmp_path, capsys):
    def train(length, iterations):
        cfg, env = variant_cfg("rnd"), ToyEnv(length=length, fall_rate=0)
        runner = EnsembleRunner(env, to_ensemble(cfg, algo), tmp_path)
        runner.resume()
        runner.learn(iterations)

    train(length=5, iterations=1)
    if not has_rnd_means:  # As in format 2.
        checkpoint = torch.load(tmp_path / "model_0.pt")
        for key in ("extrinsic_returns", "intrinsic_returns"):
            checkpoint["resume"]["log"].pop(key, None)
        torch.save(checkpoint, tmp_path / "model_0.pt")
    train(length=100, iterations=2)
    assert "could not be logged" not in capsys.readouterr().out
    assert logged_steps(tmp_path, "Policies_return/001") == [0, 1, 2] * (algo == "sapg")
    for tag in ("Rnd/mean_extrinsic_reward", "Rnd/mean_intrinsic_reward", "Train/mean_reward"):
        (_, before), *later = logged(tmp_path, tag)
        assert later == [(1, before), (2, before)] * has_rnd_means


@pytest.mark.integration
def test_weights_and_biases_continues_the_same_run(tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    for key, value in {"WANDB_MODE": "offline", "WANDB_DIR": tmp_path, "WANDB_ERROR_REPORTING": "false"}.items():
        monkeypatch.setenv(key, str(value))
    seeds = "Task/sapg/seed_0", "Task/sapg/seed_1"
    for name in (seeds[0], *seeds):
        runner = saving(tmp_path / name, base=ppo_cfg() | {"logger": "wandb", "wandb_project": "test"})
        runner.resume()
        runner.learn(2)
    assert (runner.logger.writer.run.name, runner.logger.writer.run.group) == (
        "Task/sapg/seed_1",
        "Task/sapg",
    )
    wandb.teardown()
    assert len({path.name for path in tmp_path.rglob("run-*.wandb")}) == 2
    assert logged_steps(tmp_path / seeds[0]) == [0, 1, 2, 3]
