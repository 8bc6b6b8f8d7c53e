"""Micro-batching, compilation and bf16 compute what the plain update does."""

import pytest
import torch
import torch._inductor.config
from torch._dynamo.utils import counters

from isaaclab_sapg.algorithms.ensemble.models import recurrence
from isaaclab_sapg.core.validation import TooLargeError
from tests.support.toy import NETWORKS, ToyEnv, make_runner, ppo_cfg, weights

DEVICES = ["cpu", pytest.param("cuda:0", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]
EVERYTHING = {
    "coupling": {"beta": 0.1, "reverse_temperature": 0.1, "fraction": 0.7},
    "discriminator": {"reward_scale": 0.1},
    "aggregation": {"clip": "centered", "weight": 0.5},
    "value_normalization": True,
    "bounds_loss_coef": 0.1,
    "entropy_scale": 0.01,
}


def change(network, device="cpu", mode=None, num_envs=29, iterations=2, steps=8, **keys):
    """Return how training changes all weights, as one vector. SGD, because Adam magnifies rounding near zero."""
    base = ppo_cfg(network, steps=steps, optimizer="sgd", learning_rate=0.005) | {"torch_compile_mode": mode}
    runner = make_runner("cpo", env=ToyEnv(num_envs, device=device), base=base, **EVERYTHING | keys)
    before = weights(runner)
    runner.learn(iterations)
    moved = [(value.detach() - before[name]).flatten() for name, value in runner.alg.network.named_parameters()]
    return torch.cat(moved), runner.alg.learning_rate


def assert_same(ours, plain, tolerance):
    assert plain[0].norm() > 1e-3
    assert (ours[0] - plain[0]).norm() < tolerance * plain[0].norm()
    assert ours[1] == pytest.approx(plain[1])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(
    "keys", [{"schedule": "adaptive_epoch", "shared_trunk": True}, {"normalize_advantage_per_mini_batch": True}]
)
def test_micro_batches_give_the_same_update(network, keys, device):
    tolerance = 1e-4 if device == "cpu" else 1e-2  # cuDNN computes in TF32.
    assert_same(change(network, device, micro_batch_size=50, **keys), change(network, device, **keys), tolerance)


@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_no_pass_is_much_larger_than_a_micro_batch(network):
    runner, rows = make_runner("cpo", network, ToyEnv(384), micro_batch_size=512, shared_trunk=True), []
    runner.alg.iteration = 1  # The KL matrix has a fixed size of its own.
    runner.alg.actor.model.mlp[2].register_forward_hook(lambda _, __, output: rows.append(output[..., 0].numel()))
    runner.learn(1)
    assert 400 < max(rows) <= 512 * 9 / 8  # Value targets read one step more.


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_the_step_loop_equals_the_fused_call(kind):
    torch.manual_seed(0)
    rnn, inputs, dones = kind(3, 4, 2).double(), torch.randn(6, 5, 3).double(), torch.rand(6, 5) < 0.3
    state = torch.randn(2 if kind is torch.nn.LSTM else 1, 2, 5, 4).double()
    torch.testing.assert_close(recurrence.run_loop(rnn, inputs, state), recurrence.run(rnn, inputs, state))
    fused = recurrence.unroll(rnn, inputs, state, recurrence.find_restarts(dones, 6, "cpu"))
    torch.testing.assert_close(recurrence.unroll(rnn, inputs, state, dones), fused)


@pytest.mark.integration
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_compiled_update_is_the_same_and_takes_two_graphs(network, device):
    """One for the rollout's step and one for the loss, over three iterations. A graph break would add more."""
    keys = {
        "num_envs": 24,
        "iterations": 3,
        "steps": 4,
        "shared_trunk": network == "lstm",
        "schedule": "adaptive_epoch",
    }
    torch.compiler.reset()
    counters.clear()
    with torch._inductor.config.patch(fallback_random=True):  # Draws what eager code does.
        compiled = change(network, device, "reduce-overhead", **keys)
    assert counters["stats"]["unique_graphs"] == 2
    assert not counters["inductor"]["cudagraph_skips"] or device == "cpu"
    assert_same(compiled, change(network, device, **keys), 1e-3 if device == "cpu" else 1e-2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("network", NETWORKS)
def test_bf16_update_is_within_five_percent(network, device):
    """bf16 keeps 8 bits, and the errors of several layers and gradient steps add up."""
    keys = {"iterations": 1, "schedule": "fixed"}
    half, full = change(network, device, use_mixed_precision=True, **keys), change(network, device, **keys)
    assert not torch.equal(half[0], full[0])
    assert_same(half, full, 0.05)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("network", ["lstm", "gru"])
def test_the_fused_recurrent_call_is_never_autocast(network, device):
    """cuDNN's would run in float16, whatever type autocast was asked for."""
    runner, seen = make_runner(network=network, env=ToyEnv(device=device), use_mixed_precision=True), set()
    for layer in (runner.alg.actor.model.rnn.rnn, runner.alg.actor.model.mlp[0]):
        layer.register_forward_hook(
            lambda layer, _, output: seen.add((type(layer).__name__, output[0].dtype, torch.is_grad_enabled()))
        )
    runner.learn(1)
    assert {entry[:2] for entry in seen if entry[2]} == {(network.upper(), torch.float32), ("Linear", torch.bfloat16)}


@pytest.mark.parametrize("model", [{}, {"obs_clip": 5.0}])
def test_weights_and_buffers_keep_their_addresses(model, tmp_path):
    """A CUDA graph is recorded again whenever one of them has moved."""
    evolution = {"warmup": 0, "interval": 1, "min_episodes": 1, "spread": 0.0}
    runner = make_runner("ecpo", base=ppo_cfg(model=model), value_normalization=True, evolution=evolution)
    before = runner.alg.network.state_dict()  # Holding them keeps their addresses from being used again.
    runner.learn(2)
    runner.save(tmp_path / "model.pt")
    runner.load(tmp_path / "model.pt")
    after = runner.alg.network.state_dict()
    assert runner.alg.evolution.generation > 0
    assert [name for name in before if before[name].data_ptr() != after[name].data_ptr()] == []
    for name in ("actor.model.obs_normalizer", "value_normalizer"):
        assert (after[f"{name}._var"] != 1).all()
        assert torch.equal(after[f"{name}._std"], after[f"{name}._var"].sqrt())


def test_running_out_of_memory_names_the_settings():
    runner = make_runner()
    runner.alg.network.register_forward_hook(lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(TooLargeError, match=r"micro_batch_size.*number of environments"):
        runner.learn(1)
    with pytest.raises(TooLargeError):
        make_runner(base=ppo_cfg(steps=2**48))
