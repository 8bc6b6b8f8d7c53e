"""Torch, TorchScript and ONNX Runtime agree, through rsl_rl's signatures."""

import errno
import os
import sys
import zipfile

import numpy as np
import onnxruntime
import pytest
import torch
from rsl_rl.models import MLPModel

from tests.support.toy import ToyEnv, make_runner, ppo_cfg
from tests.support.variants import CameraEnv, variant_cfg

PAPER_MODEL = {"obs_clip": 1.0, "rnn_layer_norm": True}
SIGNATURES = {
    "mlp": (["obs"], ["actions"]),
    "gru": (["obs", "h_in"], ["actions", "h_out"]),
    "lstm": (["obs", "h_in", "c_in"], ["actions", "h_out", "c_out"]),
}


def unpacked(file):
    if not zipfile.is_zipfile(file):
        return file.read_bytes()
    with zipfile.ZipFile(file) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize(
    ("network", "shared_trunk", "policy_id"), [("mlp", True, 3), ("lstm", True, 0), ("gru", False, 5)]
)
def test_exports_agree_over_100_steps(network, shared_trunk, policy_id, tmp_path):
    model = PAPER_MODEL | {"rnn_layer_norm": network != "mlp"}
    runner = make_runner(base=ppo_cfg(network, model=model if shared_trunk else None), shared_trunk=shared_trunk)
    runner.learn(2)
    runner.export_policy_to_jit(str(tmp_path), policy_id=policy_id)
    runner.export_policy_to_onnx(str(tmp_path), policy_id=policy_id)
    assert {path.name for path in tmp_path.iterdir()} == {"policy.pt", "policy.onnx"}
    for file in tmp_path.iterdir():
        assert sys.prefix.encode() not in unpacked(file)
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


class OwnExport(torch.nn.Module):
    """A user's export, which has none of the parts of rsl_rl's."""

    def __init__(self):
        super().__init__()
        self.input_names, self.output_names = ["obs"], ["actions"]

    def forward(self, obs: torch.Tensor, gain: float = 10.0) -> torch.Tensor:
        return gain * obs[:, :2]

    @torch.jit.export
    def version(self) -> int:
        return 7

    def get_dummy_inputs(self):
        return (torch.zeros(1, 3),)


class OwnModel(MLPModel):
    def as_jit(self):
        return OwnExport()

    as_onnx = as_jit


def test_a_users_own_export_is_clipped_too(tmp_path):
    env, obs = ToyEnv(), torch.tensor([[-0.5, 0.125, 0.0]])
    env.clip_actions = 2
    runner = make_runner(env=env, base=ppo_cfg(model={"class_name": OwnModel}))
    runner.export_policy_to_jit(str(tmp_path))
    runner.export_policy_to_onnx(str(tmp_path))
    script, session = torch.jit.load(tmp_path / "policy.pt"), onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert script(obs).tolist() == session.run(None, {"obs": obs.numpy()})[0].tolist() == [[-2, 1.25]]
    assert (script(obs, 2.0).tolist(), script.version()) == ([[-1, 0.25]], 7)


@pytest.mark.parametrize("clip", [0.01, float("inf")])
def test_a_clipped_script_takes_images(clip, tmp_path):
    env = CameraEnv()
    env.clip_actions = clip
    runner, obs = make_runner(env=env, base=variant_cfg("cnn")), env.get_observations()
    runner.export_policy_to_jit(str(tmp_path))
    expected = runner.get_inference_policy()(obs)
    assert expected.abs().max() > 0.01
    actions = torch.jit.load(tmp_path / "policy.pt")(obs["secret"], [obs["camera"]])
    torch.testing.assert_close(actions, expected.clamp(-clip, clip))


def test_a_full_disk_leaves_the_earlier_exports(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = {tmp_path / name: b"earlier" for name in ("policy.pt", "policy.onnx", "policy_rsl_rl.pt")}
    for file, content in earlier.items():
        file.write_bytes(content)
    runner = make_runner(base=ppo_cfg(model={"class_name": OwnModel}))
    monkeypatch.setattr(os, "fsync", fail)
    for export in (runner.export_policy_to_jit, runner.export_policy_to_onnx, runner.export_policy_to_rsl_rl):
        with pytest.raises(OSError, match="No space"):
            export(str(tmp_path))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == earlier


@pytest.mark.parametrize("policy_id", [-1, 6, 1.5])
def test_unknown_policy(policy_id):
    with pytest.raises(ValueError, match="policy_id must be"):
        make_runner().get_inference_policy(policy_id=policy_id)
