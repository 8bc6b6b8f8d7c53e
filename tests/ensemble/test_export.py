"""Torch, TorchScript and ONNX Runtime agree, through rsl_rl's signatures."""

import numpy as np
import onnxruntime
import pytest
import torch

from tests.support.toy import ToyEnv, make_runner, ppo_cfg

PAPER_MODEL = {"obs_clip": 1.0, "rnn_layer_norm": True}
SIGNATURES = {
    "mlp": (["obs"], ["actions"]),
    "gru": (["obs", "h_in"], ["actions", "h_out"]),
    "lstm": (["obs", "h_in", "c_in"], ["actions", "h_out", "c_out"]),
}


@pytest.mark.parametrize(
    ("network", "shared_trunk", "policy_id"), [("mlp", True, 3), ("lstm", True, 0), ("gru", False, 5)]
)
def test_exports_agree_over_100_steps(network, shared_trunk, policy_id, tmp_path):
    runner = make_runner(base=ppo_cfg(network, model=PAPER_MODEL if shared_trunk else None), shared_trunk=shared_trunk)
    runner.learn(2)
    runner.export_policy_to_jit(str(tmp_path), policy_id=policy_id)
    runner.export_policy_to_onnx(str(tmp_path), policy_id=policy_id)
    assert {path.name for path in tmp_path.iterdir()} == {"policy.pt", "policy.onnx"}
    script = torch.jit.load(tmp_path / "policy.pt")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    inputs, outputs = SIGNATURES[network]
    assert [port.name for port in session.get_inputs()] == inputs
    assert [port.name for port in session.get_outputs()] == outputs

    policy, other = runner.get_inference_policy(policy_id=policy_id), runner.get_inference_policy(policy_id=1)
    env, zeros = ToyEnv(1, length=30, fall_rate=0), [np.zeros((2, 1, 16), np.float32)] * (len(inputs) - 1)
    state = zeros
    for _ in range(100):
        obs = env.get_observations()
        with torch.no_grad():
            expected = policy(obs)
            torch.testing.assert_close(script(obs["policy"]), expected)
            assert not torch.allclose(other(obs), expected, atol=1e-5)
        actions, *state = session.run(None, dict(zip(inputs, [obs["policy"].numpy(), *state], strict=True)))
        np.testing.assert_allclose(actions, expected.numpy(), atol=1e-5)
        dones = env.step(expected)[2]
        policy.reset(dones)
        if dones.item():
            script.reset()
            state = zeros


@pytest.mark.parametrize("network", ["mlp", "lstm"])
def test_inference_policy_is_the_one_that_acts_in_training(network):
    runner = make_runner(network=network)
    obs = runner.env.get_observations()
    runner.alg.act(obs)
    means = runner.alg.actor.model.output_mean
    for policy_id in range(6):
        mine = runner.alg.policy_ids == policy_id
        torch.testing.assert_close(runner.get_inference_policy(policy_id=policy_id)(obs)[mine], means[mine])


def test_state_dependent_std_and_inferred_widths_export_without_touching_the_seed():
    cfg = ppo_cfg(model={"hidden_dims": [-1, 8]})
    cfg["actor"]["distribution_cfg"]["class_name"] = "HeteroscedasticGaussianDistribution"
    runner = make_runner(base=cfg)
    policy, obs, seed = runner.get_inference_policy(policy_id=2), runner.env.get_observations(), torch.get_rng_state()
    torch.testing.assert_close(torch.jit.script(policy.as_jit())(obs["policy"]), policy(obs))
    assert torch.equal(seed, torch.get_rng_state())


@pytest.mark.parametrize("policy_id", [-1, 6, 1.5])
def test_unknown_policy(policy_id):
    with pytest.raises(ValueError, match="policy_id must be"):
        make_runner().get_inference_policy(policy_id=policy_id)
