"""Every target and loss term of a real iteration, against the float64 reference."""

import numpy as np
import pytest
import torch
from scipy.special import log_softmax
from scipy.stats import norm

from isaaclab_sapg.algorithms.ensemble.cpo import reverse_kl_advantages
from isaaclab_sapg.algorithms.ensemble.sapg import entropy_ladder, surrogate_loss
from isaaclab_sapg.algorithms.ensemble.trainer import adapted_rate
from tests.support import reference
from tests.support.reference import Snapshot, array
from tests.support.toy import ToyEnv, collect, make_runner, minibatches, ppo_cfg

COMMON = {"num_policies": 4, "latent_dim": 3, "reward_scale": 0.3, "bounds_loss_coef": 0.2, "entropy_scale": 0.4}
PAPER_MODEL = {"obs_clip": 1.2, "zero_init_bias": True}
EPO_EQUATIONS = {"value_target": "n_step", "aggregation": {"clip": "centered"}}
CASES = {
    "sapg": ("sapg", "mlp", {"aggregation": {"weight": 0.6}}),
    "sapg-shared-lstm": ("sapg", "lstm", {"shared_trunk": True, "value_normalization": True}),
    "epo-as-printed": ("epo", "mlp", {"shared_trunk": True, "advantage_shift": "nothing", **EPO_EQUATIONS}),
    "epo-gru": ("epo", "gru", {"value_normalization": True, **EPO_EQUATIONS}),
    "ecpo": ("ecpo", "mlp", {"advantage_shift": "relabelled"}),
    "cpo": ("cpo", "mlp", {"coupling": {"beta": 0.05, "temperature": 0.3, "reverse_temperature": 0.2}}),
    "cpo-lstm": ("cpo", "lstm", {"coupling": {"beta": 0.05, "fraction": 0.5}, "discriminator": {"reward_scale": 0.2}}),
}


class Iteration:
    """The second iteration of a run, so that states and normalisers are not trivial, stopped before its update."""

    def __init__(self, algo, network, keys):
        privileged = not keys.get("shared_trunk")
        model = PAPER_MODEL | {"rnn_layer_norm": network != "mlp"}
        base = ppo_cfg(network, privileged, model=model, num_mini_batches=1, value_loss_coef=1.7, clip_param=0.1)
        runner = make_runner(algo, env=ToyEnv(12), base=base, **COMMON, **keys)
        runner.learn(1)
        self.alg, self.cfg = runner.alg, runner.alg.cfg
        with torch.no_grad():
            self.alg.actor.stds.uniform_(-0.6, 0.0)
            self.alg.actor.model.mlp[-1].bias[0] = 1.7  # Puts some means beyond the bound.
        self.normalizer = self.alg.network.value_normalizer
        self.moments = self.normalizer and [float(x) for x in self.normalizer.state_dict().values()]
        self.last_obs = collect(runner)
        self.old = Snapshot(self.alg, self.last_obs)
        self.policy_ids_cpu = self.alg.policy_ids.tolist()
        rows = self.alg.rows
        self.kinds = np.repeat(list(rows.counts), list(rows.counts.values()))
        self.windows = list(zip(self.kinds, rows.envs.tolist(), rows.policy_ids.tolist(), strict=True))

    def bonus(self, env, policy):
        if "discriminator" not in self.alg.extensions or policy == 0:
            return 0.0
        p = self.old.nets[0].p
        obs = ((self.old.obs[0][:-1, env] - p["obs_normalizer._mean"]) / (p["obs_normalizer._std"] + 0.01)).clip(
            -1.2, 1.2
        )
        logits = self.alg.extensions["discriminator"].model(
            torch.tensor(np.hstack((obs, self.old.actions[:, env]))).float()
        )
        return self.cfg.discriminator.reward_scale * log_softmax(array(logits), axis=1)[:, policy]

    def targets(self):
        """Return old values, returns and advantages, each [T, W], in the units that the loss uses."""
        cfg, old, columns = self.cfg, self.old, []
        for kind, env, policy in self.windows:
            values = old.window(env, policy)[2]
            if self.normalizer:
                values = values.clip(-5, 5) * np.sqrt(self.moments[1] + 1e-5) + self.moments[0]
            dones = old.dones[:, env]
            rewards = cfg.reward_scale * old.rewards[:, env] + cfg.gamma * values[:-1] * old.time_outs[:, env]
            if kind == "own":
                rewards = rewards + self.bonus(env, policy)
                advantages = reference.gae(rewards, dones, values, cfg.gamma, cfg.lam)
                three_step = reference.n_step(rewards, dones, values, cfg.gamma, 3)
                returns = three_step if cfg.value_target == "n_step" else advantages + values[:-1]
            else:
                returns = reference.n_step(rewards, dones, values, cfg.gamma, 1)
                advantages = returns - values[:-1]
            columns.append((values[:-1], returns, advantages))
        values, returns, advantages = np.transpose(columns, (1, 2, 0))
        for kind in set(self.kinds) - {"own"}:
            if cfg.advantage_shift in ("all", kind):
                own, borrowed = self.kinds == "own", self.kinds == kind
                advantages[:, borrowed] += advantages[:, own].mean() - advantages[:, borrowed].mean()
        counts = np.broadcast_to(
            np.where(self.kinds == "coupling", self.coupling_weight(), 1), advantages.shape
        ).ravel()
        mean = np.average(advantages.ravel(), weights=counts)
        advantages = (advantages - mean) / np.sqrt(
            (counts * (advantages.ravel() - mean) ** 2).sum() / (counts.sum() - 1)
        )
        if self.normalizer:
            mean, var, _, count = self.moments
            new = np.concatenate((values.ravel(), returns.ravel()))
            total = count + len(new)
            mean, square = (count * mean + new.sum()) / total, (count * (var + mean**2) + (new**2).sum()) / total
            values, returns = (((x - mean) / np.sqrt(square - mean**2 + 1e-5)).clip(-5, 5) for x in (values, returns))
        return values, returns, advantages

    def coupling_weight(self):
        return 3 * self.policy_ids_cpu.count(0) / max((self.kinds == "coupling").sum(), 1)


@pytest.fixture(scope="module", params=CASES)
def iteration(request):
    return Iteration(*CASES[request.param])


def test_targets(iteration):
    ends = iteration.old.dones[:-1].astype(bool)
    assert set(iteration.old.time_outs[:-1][ends]) == {0, 1}, "both kinds of episode end must be inside the window"
    for actual, expected in zip(iteration.alg.rows.targets[:3], iteration.targets(), strict=True):
        np.testing.assert_allclose(array(actual), expected, atol=2e-5)


def test_who_trains_whom(iteration):
    owners, by_kind = iteration.policy_ids_cpu, {"own": [], "relabelled": [], "coupling": []}
    for kind, env, policy in iteration.windows:
        by_kind[kind].append((env, policy))
    assert by_kind["own"] == list(enumerate(owners))
    assert len(set(by_kind["relabelled"])) == 3
    assert all(owners[env] != 0 and policy == 0 for env, policy in by_kind["relabelled"])
    if iteration.cfg.aggregation.source == "one":
        assert len({owners[env] for env, _ in by_kind["relabelled"]}) == 1
    coupling = iteration.cfg.coupling
    assert len(set(by_kind["coupling"])) == (np.ceil(9 * coupling.fraction) if coupling.beta else 0)
    assert all(owners[env] == 0 and policy != 0 for env, policy in by_kind["coupling"])


def test_loss(iteration):
    alg, cfg, old = iteration.alg, iteration.cfg, iteration.old
    old_values, returns, advantages = iteration.targets()
    with torch.no_grad():  # Moves the network, so that the clips matter.
        rng = torch.Generator().manual_seed(1)
        for parameter in alg.network.parameters():
            parameter += 0.06 * torch.randn(parameter.shape, generator=rng)
    new = Snapshot(alg, iteration.last_obs)

    sums = dict.fromkeys(("surrogate", "value", "bounds", "coupling", "entropy_bonus"), 0.0)
    ratios = []
    for w, (kind, env, policy) in enumerate(iteration.windows):
        means, log_probs, values = new.window(env, policy)
        advantage = advantages[:, w]
        if kind == "coupling":
            weights = np.minimum(np.exp(advantage / cfg.coupling.temperature), 100)
            sums["coupling"] -= iteration.coupling_weight() * (weights * log_probs).sum()
            continue
        behaviour = old.window(env, iteration.policy_ids_cpu[env])[1]
        centered = kind == "relabelled" and cfg.aggregation.clip == "centered"
        mu = np.exp(old.window(env, 0)[1] - behaviour) if centered else 1.0
        advantage = advantage - cfg.coupling.reverse_temperature * (log_probs - new.window(env, 0)[1])
        weight = cfg.aggregation.weight if kind == "relabelled" else 1.0
        ratios.append(np.exp(log_probs - behaviour))
        sums["surrogate"] += weight * reference.clipped_objective(ratios[-1], mu, advantage, 0.1).sum()
        clipped = old_values[:, w] + (values[:-1] - old_values[:, w]).clip(-0.1, 0.1)
        sums["value"] += weight * np.maximum((values[:-1] - returns[:, w]) ** 2, (clipped - returns[:, w]) ** 2).sum()
        sums["bounds"] += weight * (np.maximum(abs(means) - 1.1, 0) ** 2).sum()
        sums["entropy_bonus"] += (
            weight * 8 * (0.01 + 0.5 * 0.4 * policy / 3) * norm(scale=new.std[policy]).entropy().sum()
        )
    expected = {name: total / (8 * 15) for name, total in sums.items()}
    assert 0.05 < (abs(np.array(ratios) - 1) > 0.1).mean() < 0.98
    assert expected["bounds"] > 0

    loss, _ = alg.trainer.loss(minibatches(alg)[0])
    for name in loss.terms.keys() - {"entropy"}:
        assert loss.terms[name].item() == pytest.approx(expected[name], rel=1e-4, abs=1e-6), name
    total = expected["surrogate"] + 1.7 * expected["value"] + 0.2 * expected["bounds"] - expected["entropy_bonus"]
    assert loss.total().item() == pytest.approx(total + cfg.coupling.beta * expected["coupling"], rel=1e-4)


def test_entropy_ladder_has_the_official_values():
    assert entropy_ladder(6, 0.0, 0.005).tolist() == pytest.approx([0, 0.0005, 0.001, 0.0015, 0.002, 0.0025])
    assert entropy_ladder(1, 0.01, 0.005).tolist() == pytest.approx([0.01])


def test_distant_policies_give_finite_gradients():
    log_probs = torch.tensor([300.0, 0.0], requires_grad=True)
    loss = surrogate_loss(log_probs, torch.zeros(2), torch.tensor([0.0, 300.0]), -torch.ones(2), 0.2)
    loss.sum().backward()
    assert loss.tolist() == pytest.approx([np.exp(20), 100], rel=1e-5)
    assert log_probs.grad.isfinite().all()


def test_reverse_kl_keeps_the_followers_gradient():
    log_probs = torch.tensor([-1.0], requires_grad=True)
    reverse_kl_advantages(torch.ones(1), log_probs, torch.tensor([-2.0]), 0.3).backward()
    assert log_probs.grad.item() == pytest.approx(-0.3)


@pytest.mark.parametrize(
    ("rate", "kl", "expected"),
    [(3e-4, 0.03, 2e-4), (3e-4, 0.01, 3e-4), (2e-4, 0.004, 3e-4), (9e-3, 0.001, 1e-2), (1.2e-6, 1.0, 1e-6)],
)
def test_learning_rate_rule(rate, kl, expected):
    assert adapted_rate(torch.tensor(rate), torch.tensor(kl), 0.01, 1e-6).item() == pytest.approx(expected)
