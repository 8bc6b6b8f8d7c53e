"""Training, resuming, playing and exporting make every tensor on the right device, checked without a GPU."""

import onnxruntime
import pytest
import torch
from rsl_rl.runners import OnPolicyRunner
from torch.utils._pytree import tree_leaves

from isaaclab_sapg.training.scoring import score_episodes
from tests.support.second_device import DEVICE, DeviceTensor, WrongDeviceError, second_device
from tests.support.toy import EVERYTHING, ToyEnv, make_runner, ppo_cfg, weights
from tests.support.variants import CameraEnv, variant_cfg

PAPER_MODEL = {"obs_clip": 5.0, "rnn_layer_norm": True, "rnn_num_layers": 1}
PAPER = {"shared_trunk": True, "value_normalization": True, "schedule": "adaptive_epoch", "bounds_loss_coef": 0.1}
COUPLING = {"coupling": {"reverse_temperature": 0.1, "fraction": 0.5}, "discriminator": EVERYTHING["discriminator"]}
EVOLUTION = {"warmup": 0, "interval": 1, "min_episodes": 1, "spread": 0.0}
SCOUTING = {"entropy_scale": 0.01, "scouting": EVERYTHING["scouting"]}
CASES = {
    "ppo": ({"network": "mlp", "std_type": "scalar", "optimizer": "rmsprop"}, {}),
    "sapg": ({"network": "lstm", "model": PAPER_MODEL}, PAPER | SCOUTING | {"micro_batch_size": 64}),
    "epo": ({"network": "gru", "privileged": True}, {"evolution": EVOLUTION | {"crossover": "uniform"}}),
    "cpo": ({"network": "mlp", "privileged": True, "normalize_advantage_per_mini_batch": True}, COUPLING),
    "ecpo": ({"network": "lstm", "model": PAPER_MODEL}, PAPER | COUPLING | {"evolution": EVOLUTION}),
    "pbt": ({"network": "mlp"}, {"num_policies": 2, "pbt": {"interval": 0, "warmup": 0, "mutation_rate": 1}}),
}
"""By algorithm, rsl_rl's settings and ours. They differ so as to reach different branches."""


class ScoredEnv(ToyEnv):
    """Also sends what the tasks do."""

    def step(self, actions):
        obs, rewards, dones, extras = super().step(actions)
        extras |= {"fitness": rewards, "episode_metrics": {"successes": rewards}, "log": {"a": rewards.mean()}}
        return obs, rewards, dones, extras


def build(algo, device, **options):
    stock, ours = CASES[algo]
    base = ppo_cfg(steps=4, num_learning_epochs=1, **stock)
    return make_runner(algo, env=ScoredEnv(length=3, device=device), base=base, **ours, **options)


def whole_life(algo, device, folder):
    """Train, resume, evaluate and export. Return the results, on the host."""
    build(algo, device, log_dir=folder).learn(2, init_at_random_ep_len=True)
    runner = build(algo, device, log_dir=folder, seed=1)
    assert runner.resume() == 2
    runner.learn(1)
    assert algo not in ("epo", "ecpo") or runner.alg.evolution.generation > 0
    last = runner.alg.num_policies - 1
    runner.export_policy_to_jit(str(folder), policy_id=last)
    policy = runner.get_inference_policy(device, policy_id=last)
    trained = runner.alg.learners[0] if algo == "pbt" else runner.alg
    return {
        "weights": {name: value.cpu() for name, value in trained.network.state_dict().items()},
        "scores": score_episodes(runner.env, policy, 1, stochastic=True),
        "exported": torch.jit.load(folder / "policy.pt")(torch.ones(1, 3)),
    }


@pytest.mark.integration
@pytest.mark.parametrize("algo", CASES)
def test_a_run_on_the_device_equals_one_on_the_host(algo, tmp_path):
    with second_device():
        on_device = whole_life(algo, DEVICE, tmp_path / "device")
    torch.testing.assert_close(on_device, whole_life(algo, "cpu", tmp_path / "host"), rtol=1e-3, atol=1e-4)


@pytest.mark.integration
@pytest.mark.parametrize("name", ["rnd", "symmetry", "shared_cnn", "beta"])
def test_rsl_rls_features_train_and_resume_on_the_device(name, tmp_path):
    def life(device, folder):
        for _ in range(2):
            base = variant_cfg(name, num_learning_epochs=1) | {"num_steps_per_env": 4}
            runner = make_runner("cpo", env=CameraEnv(length=3, device=device), base=base, log_dir=folder)
            runner.resume()
            runner.learn(1)
        return {key: value.cpu() for key, value in weights(runner).items()}

    with second_device():
        on_device = life(DEVICE, tmp_path / "device")
    torch.testing.assert_close(on_device, life("cpu", tmp_path / "host"), rtol=1e-3, atol=1e-4)


@pytest.mark.integration
@pytest.mark.parametrize("algo", ["sapg", "ecpo", "pbt", "rnd"])
def test_ranks_exchange_tensors_on_the_device_and_objects_on_the_host(algo, tmp_path, monkeypatch):
    """NCCL takes only the first. A tensor inside an object would arrive on its sender's GPU."""
    reduced, broadcast, pickled = [], [], []

    def all_reduce(tensor, **_):
        reduced.append(tensor)
        tensor.mul_(2)  # The other rank is this one's twin.

    def all_gather_object(values, value):
        pickled.extend(leaf for leaf in tree_leaves(value) if torch.is_tensor(leaf))
        values[:] = value, value

    twin = {"is_initialized": lambda: True, "get_world_size": lambda: 2, "get_rank": lambda: 0}
    twin |= {"all_reduce": all_reduce, "all_gather_object": all_gather_object}
    for name, function in (twin | {"broadcast": lambda tensor, src: broadcast.append(tensor)}).items():
        monkeypatch.setattr(torch.distributed, name, function)
    with second_device():
        if algo == "rnd":
            env, base = CameraEnv(length=3, device=DEVICE), variant_cfg("rnd", num_learning_epochs=1)
            make_runner(env=env, base=base, log_dir=tmp_path).learn(1)
        else:
            build(algo, DEVICE, log_dir=tmp_path).learn(2)
    assert {isinstance(tensor, DeviceTensor) for tensor in reduced} == {True}
    assert {isinstance(tensor, DeviceTensor) for tensor in broadcast} == {True}
    assert {isinstance(tensor, DeviceTensor) for tensor in pickled} == {False}


@pytest.mark.integration
def test_the_stock_runner_trains_on_the_device_and_exports_to_onnx(tmp_path):
    with second_device():
        runner = build("ecpo", DEVICE, runner=OnPolicyRunner)
        runner.learn(1)
        assert all(isinstance(value, DeviceTensor) for value in weights(runner).values())
        obs = runner.env.get_observations()[:1]
        policy = runner.get_inference_policy(DEVICE)
        expected, inputs = policy(obs).cpu(), obs["policy"].cpu()
    # Outside the mode, which torch.export cannot trace through. The weights stay on the device.
    runner.alg.get_policy = lambda: policy
    runner.export_policy_to_onnx(str(tmp_path))
    state = torch.zeros(1, 1, 16).numpy()
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    actions = session.run(None, {"obs": inputs.numpy(), "h_in": state, "c_in": state})[0]
    torch.testing.assert_close(torch.from_numpy(actions), expected)


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x + torch.zeros(3),
        lambda x: torch.cat((x, torch.zeros(1))),
        lambda x: torch.zeros(()).add_(x.sum()),
        lambda x: torch.zeros(3)[x.long()],
        lambda x: x.index_select(0, torch.tensor([0])),
        lambda x: x.index_put_((x.long(),), torch.zeros(3)),
        lambda x: torch.rand(3, device=x.device, generator=torch.Generator()),
        lambda x: x.numpy(),
    ],
)
def test_the_device_refuses_what_cuda_does(fault):
    with second_device(), pytest.raises(WrongDeviceError):
        fault(torch.ones(3, device=DEVICE))


def test_the_device_allows_what_cuda_does():
    with second_device():
        x = torch.tensor([1.0, 2.0, 3.0], device=DEVICE)
        x[[0]] = 5
        y = (x * torch.tensor(2.0))[torch.tensor([0, 2])]
        assert isinstance(y, DeviceTensor)
        assert torch.zeros(2).copy_(y).tolist() == [10, 6]
