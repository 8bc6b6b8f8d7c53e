"""Episodes start from the best moments of earlier ones, and those episodes count in no score."""

import pytest
import torch
from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper

from isaaclab_sapg import EnsembleRunner, to_ensemble
from isaaclab_sapg.tasks.common.snapshots import snapshot
from isaaclab_sapg.tasks.common.start_bank import StartBank
from isaaclab_sapg.tasks.common.start_bank_cfg import StartBankCfg
from tests.support.logs import logged
from tests.support.sim import idle, simulated
from tests.support.toy import ToyEnv, make_runner, ppo_cfg

COUNT = 600
EVERYONE = torch.arange(COUNT)


def filled(kinds=None, **settings):
    """Return a bank in which each environment has stored its own number."""
    torch.manual_seed(0)
    states, kinds = EVERYONE[:, None].float(), torch.zeros(COUNT, 1) if kinds is None else kinds
    bank = StartBank(StartBankCfg(size=1, renewal=0.0, **settings), states, kinds)
    assert not bank.draw(EVERYONE, kinds)[0].any()
    bank.watch(states, torch.zeros(COUNT))
    bank.finish(EVERYONE, torch.zeros(COUNT, dtype=torch.bool), kinds)
    return bank, kinds


def test_starts_come_from_any_environment_of_the_same_kind_and_leave_a_share_of_resets():
    bank, kinds = filled((EVERYONE % 3)[:, None].float(), share=0.7)
    is_drawn, states = bank.draw(EVERYONE, kinds)
    assert is_drawn.float().mean() == pytest.approx(0.7, abs=0.05)
    owners = states[is_drawn, 0].long()
    assert torch.equal(owners % 3, EVERYONE[is_drawn] % 3)
    assert (owners != EVERYONE[is_drawn]).float().mean() > 0.95


def test_starts_with_an_even_chance_are_drawn_most():
    bank, kinds = filled(share=0.9)
    for _ in range(60):  # The first third always fails, the last always succeeds, and the middle is a coin's toss.
        third = bank.draw(EVERYONE, kinds)[1][:, 0].long() * 3 // COUNT
        bank.finish(EVERYONE, torch.rand(COUNT) < third / 2, kinds)
    is_drawn, states = bank.draw(EVERYONE, kinds)
    shares = (states[is_drawn, 0].long() * 3 // COUNT).bincount() / is_drawn.sum()
    assert shares[1] > 0.7
    assert shares.min() > 0


def test_a_stored_moment_set_a_record_and_none_has_the_value_minus_infinity():
    torch.manual_seed(0)
    kinds = torch.zeros(COUNT, 1)
    bank = StartBank(StartBankCfg(size=1), kinds, kinds)
    for step, value in enumerate([-torch.inf, 1.0, 0.5, 2.0, 1.5]):
        bank.watch(kinds + step, torch.full((COUNT,), value).masked_fill(EVERYONE == 0, -torch.inf))
    bank.finish(EVERYONE, torch.zeros(COUNT, dtype=torch.bool), kinds)
    assert bank.is_filled.tolist() == [False] + [True] * (COUNT - 1)
    assert bank.states[1:].unique().tolist() == [1, 3]


class HelpedEnv(ToyEnv):
    """The task's reward is 1 a step. Every other episode is from a bank and earns 100 a step, and shaping adds 7."""

    def __init__(self):
        super().__init__(length=4, fall_rate=0)

    def step(self, actions):
        is_scored = torch.full((self.num_envs,), self.steps // 4 % 2 == 0)
        obs, _, dones, extras = super().step(actions)
        extras |= {"is_scored": is_scored, "shaping": torch.full((self.num_envs,), 7.0)}
        return obs, torch.where(is_scored, 1.0, 100.0) + 7, dones, extras


def test_the_learner_gets_the_help_and_the_scores_do_not(tmp_path):
    runner = make_runner(env=HelpedEnv(), log_dir=tmp_path)
    runner.learn(2)
    assert runner.alg.storage.rewards.unique().tolist() == [8, 107]
    for tag in ("Ensemble/leader_return", "Followers/return_max", "Train/mean_reward", "Train/mean_episode_length"):
        assert logged(tmp_path, tag) == [(0, 4), (1, 4)]


@pytest.mark.integration
@pytest.mark.parametrize("task", ["Anymal", "ShadowHand", "FrankaPush"])
def test_an_episode_starts_in_exactly_a_stored_state(task):
    overrides = "presets=cpu,start_bank", "env.episode_length_s=0.2", "env.start_bank.episode_length_s=0.1"
    with simulated(16, *overrides, task=task) as env:
        idle(env, env.max_episode_length)
        drawn = ~env.is_whole
        assert 0 < drawn.sum() < 16
        now = snapshot(env.scene, env._episode_state(), slice(None))
        distances = (now[:, None] - env.start_bank.states[env.start_bank.is_filled]).abs().amax(2).amin(1)
        assert torch.equal(distances < 1e-4, drawn)
        *_, timed_out, extras = idle(env, round(0.1 / env.step_dt))
        assert torch.equal(timed_out, drawn)
        assert torch.equal(extras["is_scored"], ~drawn)


@pytest.mark.integration
def test_the_frankas_controller_fills_the_bank_with_lifted_cubes():
    controller = "env.start_bank.controller=isaaclab_sapg.tasks.franka.controller:GripController"
    overrides = "presets=cpu,start_bank", "env.start_bank.controller_steps=150"
    with simulated(4, *overrides, controller, task="FrankaStack") as env:
        bank = env.start_bank
        assert (bank.states[bank.is_filled, 2] > 1.1).sum() >= 3  # The cube's height. On the table it is 1.05.


@pytest.mark.integration
def test_a_controller_fills_the_bank_and_the_run_keeps_it(tmp_path):
    controller = "env.start_bank.controller=isaaclab_sapg.tasks.kuka.controller:PinchController"
    overrides = "presets=cpu,start_bank", "env.start_bank.controller_steps=120"
    with simulated(16, *overrides, controller, task="Regrasp") as env:
        bank = env.start_bank
        assert (bank.states[bank.is_filled, 2] > 0.62).sum() >= 3  # The box's height. The table's top is at 0.53.
        assert not env.has_finished.any()
        assert not env.last_successes.any()
        cfg = to_ensemble(ppo_cfg(steps=2), "ppo")
        wrapped = RslRlVecEnvWrapper(env)
        EnsembleRunner(wrapped, cfg, tmp_path).learn(1)
        saved = bank.state_dict()
        with torch.inference_mode():
            bank.states.zero_()
            EnsembleRunner(wrapped, cfg, tmp_path).resume()
        torch.testing.assert_close(bank.state_dict(), saved)
