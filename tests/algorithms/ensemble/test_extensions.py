"""A user's own extension, and their subclass of the algorithm."""

import pytest
import torch
from rsl_rl.runners import OnPolicyRunner

from isaaclab_sapg import Ensemble, EnsembleRunner, Extension
from tests.support.logs import logged
from tests.support.toy import collect, make_runner, plain, weights


class Witness(Extension):
    """Uses every hook: pays a bonus, lets policy 1 read policy 2's first window, and fits a parameter to 3."""

    def __init__(self, context, bonus):
        super().__init__(context)
        self.bonus, self.calls = bonus, []
        self.guess = torch.nn.Parameter(torch.zeros(()))
        self.register_buffer("steps", torch.zeros(()))
        self.optimizer = torch.optim.SGD(self.parameters(), lr=0.25, momentum=1e-9)

    def on_step(self, step):
        self.calls.append(step.number)
        self.steps = self.steps + len(step.rewards)

    def on_rewards(self, rollout):
        self.calls.append("rewards")
        rollout.rewards += self.bonus

    def on_rows(self, rollout, rows):
        self.calls.append("rows")
        return self.borrow(rollout, rows, "peer", (rollout.policy_ids_cpu == 2).nonzero()[0], torch.tensor([1]))

    def on_loss(self, batch, output, loss):
        self.calls.append(batch.policy_ids[batch.rows("peer")].tolist())
        loss.add("guess", (self.guess - 3).square(), 1.0)

    def after_update(self, rollout, iteration):
        self.calls.append(f"update {iteration}")

    def log(self):
        return {"Witness/steps": self.steps}


def witnessed(bonus=0.0, **options):
    extensions = {"witness": {"class_name": Witness, "bonus": bonus}}
    return make_runner(extensions=extensions, **options)


@pytest.mark.parametrize("runner_class", [EnsembleRunner, OnPolicyRunner])
def test_every_hook_runs_in_order(runner_class, tmp_path):
    runner = witnessed(runner=runner_class, log_dir=tmp_path)
    runner.learn(1)
    runner.logger.writer.flush()
    witness = runner.alg.extensions["witness"]
    assert witness.calls == [*range(8), "rewards", "rows", *[[1] * 4] * 4, "update 0"]
    assert witness.guess.item() == pytest.approx(3 - 3 / 2**4)  # Each of four steps halves the distance.
    assert logged(tmp_path, "Witness/steps") == [(0, 8 * 24)]
    assert logged(tmp_path, "Loss/guess") == [(0, pytest.approx(sum(9 / 4**step for step in range(4)) / 4))]


def test_a_reward_changes_every_kind_of_row():
    returns = []
    for bonus in (0.0, 2.0):
        runner = witnessed(bonus, gamma=0.0)
        collect(runner)
        returns.append(runner.alg.rows.targets.returns)
    assert runner.alg.rows.counts == {"own": 24, "relabelled": 4, "peer": 1}
    torch.testing.assert_close(returns[1], returns[0] + 2)


def test_state_and_optimiser_resume_and_other_settings_are_refused(tmp_path):
    first = witnessed(log_dir=tmp_path)
    first.learn(2)
    runner = witnessed(log_dir=tmp_path, seed=1)
    runner.resume()
    assert runner.alg.save()["witness_optimizer_state_dict"]["state"]
    assert plain(runner.alg.save()) == plain(first.alg.save())
    first.load(tmp_path / "model_0.pt")
    assert first.alg.extensions["witness"].steps == 8 * 24
    with pytest.raises(ValueError, match=r"another experiment: .*witness\.bonus was"):
        witnessed(1.0, log_dir=tmp_path).resume()
    unaware = make_runner(log_dir=tmp_path)
    unaware.resume()
    assert list(unaware.alg.extensions) == ["witness"], "the stored config decides"


def test_an_extension_that_does_nothing_changes_nothing():
    results = []
    for keys in ({}, {"extensions": {"idle": {"class_name": "isaaclab_sapg:Extension"}}}):
        runner = make_runner("cpo", **keys)
        runner.learn(2)
        results.append(weights(runner))
    torch.testing.assert_close(*results, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"class_name": Witness}, "Add algorithm.extensions.mine.bonus"),
        ({"class_name": Witness, "bonus": 1, "bonsu": 2}, "Did you mean 'bonus'"),
        ({"class_name": "torch.nn:Identity"}, "subclass of Extension"),
    ],
)
def test_bad_settings(keys, message):
    with pytest.raises(ValueError, match=message):
        make_runner(extensions={"mine": keys})


@pytest.mark.parametrize("runner_class", [EnsembleRunner, OnPolicyRunner])
def test_a_subclass_of_the_algorithm_is_the_one_that_runs(runner_class, tmp_path):
    class Counting(Ensemble):
        def update(self):
            return super().update() | {"mine": 7.0}

    runner = make_runner(class_name=Counting, runner=runner_class, log_dir=tmp_path)
    runner.learn(1)
    runner.logger.writer.flush()
    assert logged(tmp_path, "Loss/mine") == [(0, 7)]
    assert torch.load(tmp_path / "model_0.pt", weights_only=True)["config"]["algorithm"]["class_name"].endswith(
        "Counting"
    )
