"""Two gloo ranks with different seeds and data."""

import os
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

from isaaclab_sapg.algorithms.ensemble.sapg import shift_advantages
from isaaclab_sapg.core import distributed
from isaaclab_sapg.core.validation import InputError, SaveError
from tests.support.logs import logged
from tests.support.processes import finish, start
from tests.support.toy import EVERYTHING, ScriptedEnv, ToyEnv, collect, make_runner, minibatches, plain, ppo_cfg

pytestmark = pytest.mark.integration

PLAIN_STEP = {"optimizer": "sgd", "num_learning_epochs": 1, "num_mini_batches": 1, "max_grad_norm": 1e9}


class RiggedEnv(ToyEnv):
    """Follower 1 is the worst on rank 0, 2 on rank 1, and 3 on both together."""

    def step(self, actions):
        *outcome, extras = super().step(actions)
        fitness = ([0.0, 0, 9, 1, 9, 9], [0.0, 9, 0, 1, 9, 9])[dist.get_rank()]
        return *outcome, {**extras, "fitness": torch.tensor(fitness)[self.policy_ids]}


def fill_the_disk():
    raise SaveError("The disk is full.")


def scenarios(folder, rank):
    folder, rank, results = Path(folder), int(rank), {}
    dist.init_process_group("gloo", (folder / "store").as_uri(), world_size=2, rank=rank)
    for network in ("mlp", "lstm"):
        keys = {"normalize_advantage_per_mini_batch": network == "lstm", **EVERYTHING}
        runner = make_runner("ecpo", network, ToyEnv(seed=rank), seed=rank, log_dir=folder / network, **keys)
        runner.learn(6)
        results[network] = runner.alg.save() | {"report": runner.alg.report.scalars}
        results[f"{network}_actions"] = runner.alg.storage.actions

    env = RiggedEnv(seed=rank, fall_rate=0)
    runner = make_runner("ecpo", env=env, seed=rank, **EVERYTHING)
    env.policy_ids = runner.alg.policy_ids
    runner.learn(2)
    results["child"] = runner.alg.evolution.lineage[0].child

    rounds = {"interval": 0, "warmup": 0, "grace": 0, "mutation_rate": 0.5}
    runner = make_runner("pbt", env=ToyEnv(seed=rank), seed=rank, num_policies=4, pbt=rounds)
    runner.learn(4)
    results["pbt"] = runner.alg.save()

    env = ToyEnv(seed=rank)
    env.reward = lambda actions: 5 * rank + actions.sum(1)
    runner = make_runner(env=env, seed=rank, **PLAIN_STEP)
    runner.alg.broadcast_parameters()
    collect(runner)
    results["advantages"] = runner.alg.rows.targets.advantages
    weight, (batch,) = runner.alg.actor.model.mlp[0].weight, minibatches(runner.alg)
    results["own_gradient"] = torch.autograd.grad(runner.alg.trainer.loss(batch)[0].total(), weight)[0]
    runner.alg.update()
    results["used_gradient"] = weight.grad

    advantages, counts = torch.tensor([[[1.0, 3, 0, 9]], [[4.0, 8, 2, 9]]]), {"own": 2, "relabelled": 1, "other": 1}
    results["aligned"] = shift_advantages(advantages[rank], counts, ["relabelled"])

    from isaaclab_sapg.tasks.kuka.progress import ToleranceCurriculum

    cfg = {"initial_tolerance": 1.0, "final_tolerance": 0.1, "factor": 0.5, "interval": 1, "required_successes": 3}
    curriculum, results["tolerances"] = ToleranceCurriculum(type("Cfg", (), cfg)), []
    for successes in ((5.0, 0.0), (6.0, 0.0), (0.0, 4.0)):
        if curriculum.step(torch.tensor([successes[rank]])):
            curriculum.tighten()
        results["tolerances"].append(curriculum.tolerance)

    with pytest.raises(ValueError, match=r"same number of environments, not \[24, 25\]"):
        make_runner(env=ToyEnv(24 + rank)).learn(1)

    with pytest.raises(SaveError, match="disk is full"):
        distributed.on_first(fill_the_disk)

    events = {20: partial(signal.raise_signal, signal.SIGUSR1)} if rank == 1 else {}
    runner = make_runner(env=ScriptedEnv(events, seed=rank), seed=rank, log_dir=folder / "signalled")
    with pytest.raises(SystemExit) as stop:
        runner.learn(10)
    results["stop"], before = (stop.value.code, runner.alg.iteration), torch.get_rng_state()
    runner = make_runner(seed=9, log_dir=folder / "signalled")
    results["resumed"] = runner.resume(), torch.equal(torch.get_rng_state(), before)
    torch.save(results, folder / f"{rank}.pt")

    make_runner(env=ScriptedEnv({20: partial(os.kill, os.getpid(), signal.SIGKILL)} if rank == 1 else {})).learn(1000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ranks")


@pytest.fixture(scope="module")
def ranks(folder):
    first, second = (start(scenarios, folder, rank, GLOO_SOCKET_IFNAME="lo") for rank in (0, 1))
    try:
        finish(second, status=-signal.SIGKILL)
        last_words = finish(first, status=1)
    finally:
        first.kill()
    return [torch.load(folder / f"{rank}.pt") | {"last_words": last_words} for rank in (0, 1)]


@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_ranks_end_identical(ranks, network, folder):
    first, second = ranks
    assert not torch.equal(first[f"{network}_actions"], second[f"{network}_actions"])
    assert first[network]["evolution_state_dict"]["lineage"]
    for rank in ranks:  # Rank 0 logs the KL matrix of its own states.
        rank[network]["report"] = {tag: value for tag, value in rank[network]["report"].items() if "/kl_" not in tag}
    assert plain(first[network]) == plain(second[network])
    assert first[network]["actor_state_dict"]["model.obs_normalizer.count"] == 2 * 24 * 8 * 6
    assert logged(folder / network, "Ensemble/env_steps") == [(step, 2 * 24 * 8 * (step + 1)) for step in range(6)]


def test_gradients_are_averaged(ranks):
    first, second = (rank["own_gradient"] for rank in ranks)
    assert not torch.allclose(first, second, atol=1e-3)
    torch.testing.assert_close(ranks[0]["used_gradient"], (first + second) / 2)


def test_advantages_are_standardised_over_both_ranks(ranks):
    both = torch.cat([rank["advantages"] for rank in ranks])
    assert (both.mean().item(), both.std().item()) == pytest.approx((0, 1), abs=1e-5)
    assert ranks[0]["advantages"].mean() < -0.5


def test_relabelled_rows_are_shifted_alike_on_both_ranks(ranks):
    assert [rank["aligned"].tolist() for rank in ranks] == [[[1, 3, 3, 9]], [[4, 8, 5, 9]]]


def test_fitness_and_the_tolerance_count_both_ranks(ranks):
    assert [rank["child"] for rank in ranks] == [3, 3]
    assert [rank["tolerances"] for rank in ranks] == [[1.0, 0.5, 0.5]] * 2


def test_a_signal_to_one_rank_stops_both_and_each_gets_its_state_back(ranks, folder):
    assert [(rank["stop"], rank["resumed"]) for rank in ranks] == [((75, 3), (3, True))] * 2
    with pytest.raises(ValueError, match="the number of processes was 2 and is now 1"):
        make_runner(base=ppo_cfg(), log_dir=folder / "signalled").resume()


def test_a_dead_rank_fails_the_other(ranks):
    assert "by peer" in ranks[0]["last_words"]


@pytest.mark.parametrize(
    ("error", "is_closed"),
    [(None, True), (SystemExit(75), True), (InputError(), False), (KeyboardInterrupt(), False), (SystemExit(1), False)],
)
def test_a_rank_closes_the_group_only_if_the_others_do_too(error, is_closed):
    """Closing NCCL's group waits for them. PyTorch's fake backend stands in for it, because NCCL needs two GPUs."""
    dist.init_process_group("fake", store=FakeStore(), world_size=2, rank=0)
    try:
        with suppress(InputError, KeyboardInterrupt, SystemExit), distributed.joined("cpu"):
            if error:
                raise error
        assert dist.is_initialized() != is_closed
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


def test_the_ranks_agree_on_pbts_learners_and_rounds(ranks):
    first, second = (results["pbt"] for results in ranks)
    assert len(first["population"]["rounds"]["lineage"]) > 1
    assert plain(first) == plain(second)
