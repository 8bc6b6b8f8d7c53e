"""Runs that were saved with the defaults of version 0.1 go on with them."""

from types import SimpleNamespace

import pytest
import torch

from isaaclab_sapg.ensemble.storage.transitions import deal_environments
from isaaclab_sapg.validation import InputError
from tests.support.toy import ToyEnv, make_runner, plain, weights

FORMER = {
    "epo": {"value_target": "n_step", "aggregation": {"clip": "centered"}, "advantage_shift": "relabelled"},
    "cpo": {"advantage_shift": "nothing"},
}


def old_run(folder, algo):
    make_runner(algo, log_dir=folder, **FORMER[algo]).learn(1)
    checkpoint = torch.load(folder / "model_0.pt")
    del checkpoint["ensemble_cfg"]["algorithm"]["advantage_shift"], checkpoint["resume"]["ranks"][0]["owners"]
    torch.save(checkpoint, folder / "model_0.pt")


def go_on(folder, algo, **keys):
    runner = make_runner(algo, log_dir=folder, **keys)
    runner.resume()
    runner.learn(1)
    return plain(weights(runner))


@pytest.mark.parametrize("algo", FORMER)
def test_the_same_program_resumes_an_old_run_as_it_was_every_time(algo, tmp_path, capsys):
    for name in "ab":
        old_run(tmp_path / name, algo)
    for _ in range(2):
        assert go_on(tmp_path / "a", algo) == go_on(tmp_path / "b", algo, **FORMER[algo])
        assert capsys.readouterr().out.count("goes on as it was saved") == 1


@pytest.mark.parametrize("key", [{"value_target": "gae"}, {"advantage_shift": "all"}])
def test_a_new_default_that_was_asked_for_by_name_is_refused_and_not_ignored(key, tmp_path):
    old_run(tmp_path, "epo")
    with pytest.raises(InputError, match=f"algorithm.{next(iter(key))} was"):
        go_on(tmp_path, "epo", **key)


def test_environments_stay_with_their_policies(tmp_path):
    def on_terrain(folder):
        env = ToyEnv()
        env.scene = SimpleNamespace(terrain=SimpleNamespace(terrain_types=torch.arange(24) // 6))
        return make_runner("cpo", env=env, log_dir=folder)

    new = on_terrain(tmp_path / "new")
    assert new.alg.policy_ids.view(4, 6).sort().values.tolist() == [list(range(6))] * 4
    new.learn(1)
    old_run(tmp_path / "old", "cpo")
    for name, expected in {"new": new.alg.policy_ids, "old": deal_environments(24, 6)}.items():
        runner = on_terrain(tmp_path / name)
        runner.resume()
        storage = runner.alg.storage
        for table in (runner.alg.policy_ids, storage.owners, storage.policy_ids[-1]):
            assert torch.equal(table, expected)
