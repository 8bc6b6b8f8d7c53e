"""No checkpoint is overwritten, hidden or orphaned by a run that did not write it, and what was saved loads."""

import hashlib
import random
from collections import defaultdict, deque
from pathlib import Path

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

from isaaclab_sapg.core.validation import InputError
from isaaclab_sapg.runs.folder import checkpoints
from tests.support.logs import logged_steps
from tests.support.toy import ToyEnv, make_runner, plain, ppo_cfg, weights


def runner_in(folder, seed=0, env=None, interval=2, **changes):
    base = ppo_cfg(steps=3, num_learning_epochs=1, num_mini_batches=1) | {"save_interval": interval} | changes
    runner = make_runner("ppo", env=env or ToyEnv(4, length=2, seed=seed), base=base, seed=seed, log_dir=folder)
    runner.logger.git_status_repos = []
    return runner


def digests(folder, pattern):
    return {hashlib.sha256(file.read_bytes()).digest() for file in folder.rglob(pattern)}


def test_a_second_run_in_the_folder_leaves_the_first_whole(tmp_path, capsys):
    first = runner_in(tmp_path, interval=5)
    first.learn(12)
    before = digests(tmp_path, "*.pt")
    second = runner_in(tmp_path, seed=1, interval=5)
    second.learn(7)
    assert "now in earlier_1/" in capsys.readouterr().out
    assert digests(tmp_path / "earlier_1", "*.pt") == before
    for folder, runner, done in ((tmp_path / "earlier_1", first, 12), (tmp_path, second, 7)):
        resumed = runner_in(folder)
        assert resumed.resume() == done
        assert plain(weights(resumed)) == plain(weights(runner))
    (tmp_path / "earlier_1").rename(tmp_path.with_name("moved"))
    assert (logged_steps(tmp_path.with_name("moved")), logged_steps(tmp_path)) == ([*range(12)], [*range(7)])


def test_going_back_to_a_checkpoint_keeps_its_past_and_sets_its_future_aside(tmp_path):
    runner_in(tmp_path).learn(7)
    runner = runner_in(tmp_path, seed=1)
    runner.load(str(tmp_path / "model_2.pt"))
    runner.learn(1)
    assert [file.name for file in checkpoints(tmp_path)] == ["model_0.pt", "model_2.pt", "model_3.pt"]
    assert [file.name for file in checkpoints(tmp_path / "earlier_1")] == ["model_4.pt", "model_6.pt"]
    (tmp_path / "earlier_1").rename(tmp_path.with_name("future"))
    assert (logged_steps(tmp_path.with_name("future")), logged_steps(tmp_path)) == ([*range(7)], [*range(4)])


def test_continuing_from_the_newest_checkpoint_moves_nothing(tmp_path):
    runner = runner_in(tmp_path)
    runner.learn(3)
    runner.save(str(tmp_path / "model_2.pt"))
    runner.learn(1)
    runner = runner_in(tmp_path)
    runner.load(str(tmp_path / "model_3.pt"))
    runner.learn(1)
    assert not list(tmp_path.glob("earlier_*"))


def test_pruning_and_saving_by_name_spare_another_runs_files(tmp_path):
    runner_in(tmp_path).learn(5)
    before = digests(tmp_path, "*.pt")
    runner_in(tmp_path, seed=1).save(str(tmp_path / "model_2.pt"))
    runner_in(tmp_path, seed=2, keep_last=1).learn(6)
    assert before < digests(tmp_path, "*.pt")


@pytest.mark.parametrize("seed", range(6))
def test_no_sequence_of_calls_loses_a_checkpoint_and_resuming_continues_the_last_work(seed, tmp_path):
    rng, runners = random.Random(seed), [runner_in(tmp_path)]
    kept, last_work = set(), None
    for turn in range(1, 22):
        action, runner = rng.choice(["learn"] * 3 + ["new", "load", "resume", "delete"]), rng.choice(runners[-2:])
        files = sorted(tmp_path.rglob("*.pt"))
        if action == "new":
            runners.append(runner_in(tmp_path, seed=turn))
        elif action == "learn":
            best = tmp_path / "best.pt"
            others_best = digests(tmp_path, "best.pt") if best.exists() and not runner._history.owns(best) else set()
            runner.learn(rng.randint(1, 3))
            assert others_best <= digests(tmp_path, "best.pt")
            last_work = runner.alg.iteration, plain(weights(runner))
        elif action == "resume":
            runner.resume()
        elif action == "load" and files:
            runner.load(str(rng.choice(files)))
        elif action == "delete" and files:
            file = rng.choice(files)
            last_work = None if [file] == checkpoints(tmp_path)[-1:] else last_work
            file.unlink()
            kept = digests(tmp_path, "model_*.pt")
        assert kept <= (kept := digests(tmp_path, "model_*.pt")), action
        if last_work and action in ("learn", "delete"):
            witness = runner_in(tmp_path)
            assert (witness.resume(), plain(weights(witness))) == last_work


class WithCurriculum(ToyEnv):
    def __init__(self, state=None):
        super().__init__(4)
        self.stage = state

    def curriculum_state(self):
        return {"level": self.stage}

    def load_curriculum_state(self, state):
        self.stage = state["level"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.mean([1.0, 2.0]), 1.5),
        (deque([np.int64(1), np.bool_(True)], maxlen=5), [1, True]),
        (np.arange(3)[::-1], torch.tensor([2, 1, 0])),
        (defaultdict(list, {np.int32(3): np.array(["a"])}), {3: ["a"]}),
        (OmegaConf.create({"a": [1, 2]}), {"a": [1, 2]}),
        ((Path("a"), range(2)), ("a", [0, 1])),
    ],
)
def test_what_a_task_or_a_caller_saves_is_converted_and_loads(given, expected, tmp_path):
    groups = OmegaConf.create({"actor": ["policy"], "critic": ["policy"]})
    runner = runner_in(tmp_path, env=WithCurriculum(given), obs_groups=groups)
    runner.learn(1)
    runner.save(str(tmp_path / "mine.pt"), infos={"note": given})
    resumed = runner_in(tmp_path, env=WithCurriculum())
    assert resumed.resume() == 1
    assert plain(resumed.env.stage) == plain(torch.load(tmp_path / "mine.pt")["infos"]["note"]) == plain(expected)


def test_what_cannot_be_converted_is_refused_by_name_at_the_first_save(tmp_path):
    runner = runner_in(tmp_path, env=WithCurriculum([random.Random()]))
    with pytest.raises(InputError, match=r"cannot hold curriculum_state\(\)\.level\[0\], which is a Random"):
        runner.learn(5)
    assert runner.alg.iteration == 1


def test_a_whole_file_with_objects_in_it_is_not_taken_for_damaged(tmp_path):
    runner_in(tmp_path).learn(3)
    newest = tmp_path / "model_2.pt"
    checkpoint = torch.load(newest)
    torch.save(checkpoint | {"infos": {"mean": np.float32(2), "all": np.ones(2)}}, newest)
    assert runner_in(tmp_path).load(str(newest))["mean"] == 2
    torch.save(checkpoint | {"infos": random.Random()}, newest)
    with pytest.raises(InputError, match="holds Python objects"):
        runner_in(tmp_path).resume()
    assert newest.exists()
