"""On the meta device a tensor has no values, so any attempt to read one back to the host raises."""

from importlib import import_module

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from isaaclab_sapg.algorithms.ensemble.algorithm import Ensemble
from tests.support.toy import ALGOS, ToyEnv, collect, make_runner
from tests.support.traffic import Traffic

CPO_EXTRAS = {"discriminator": {"reward_scale": 0.1}, "coupling": {"reverse_temperature": 0.1}}


class OnlyMeta(TorchDispatchMode):
    """Fails on a host tensor, which meta kernels would often let pass. Scalars travel as kernel arguments."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        for value in tree_leaves((args, kwargs)):
            assert not isinstance(value, torch.Tensor) or value.is_meta or value.dim() == 0, function
        if function is torch.ops.aten._fused_adam_.tensor_lr:  # One kernel on a GPU. It has no meta version.
            return None
        return function(*args, **(kwargs or {}))


def to_meta(steps):
    """Move the minibatches, and the observations that they gather from."""
    pieces = [piece for pieces in steps for piece in pieces]
    for owner in (*pieces, pieces[0]._rollout):
        vars(owner).update(tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), vars(owner)))
    return steps


def test_the_probe_catches_reads_and_mixed_devices():
    x = torch.zeros(3, device="meta")
    for fault in (lambda: x.sum().item(), lambda: bool(x.any()), x.cpu, x.nonzero, lambda: x[torch.tensor([0])]):
        with pytest.raises((RuntimeError, NotImplementedError, AssertionError)), OnlyMeta():
            fault()


def test_the_count_of_traffic_sees_each_kind():
    x, ids = torch.ones(3), torch.tensor([0])
    reads = (x.tolist, x.cpu, x.nonzero, lambda: bool(x.any()), lambda: x[x > 0], lambda: torch.linalg.inv(x.diag()))
    uploads = (lambda: x.new_tensor(1.0), lambda: torch.tensor([1]), lambda: x[[0]], lambda: x.__setitem__(ids, 1))
    with Traffic() as traffic:
        for calls, counts in ((reads, (1, 0)), (uploads, (0, 1)), ([lambda: x.index_fill_(0, ids, 1)], (0, 0))):
            for call in calls:
                call()
                assert tuple(map(len, traffic.take()[:2])) == counts


@pytest.mark.parametrize(("algo", "network"), [*((algo, "mlp") for algo in ALGOS), ("ecpo", "lstm"), ("epo", "gru")])
def test_steps_and_the_minibatch_loop_stay_on_the_device(algo, network, monkeypatch):
    keys = {"value_normalization": True, "num_learning_epochs": 1, **(CPO_EXTRAS if "cpo" in algo else {})}
    if network == "lstm":
        keys |= {"scouting": {"strength": 0.5}}
        keys |= {"shared_trunk": True, "schedule": "adaptive_epoch", "bounds_loss_coef": 0.1, "micro_batch_size": 99}
    runner = make_runner(algo, network, **keys)
    collect(runner)  # Choosing rows happens once per iteration, and reads the episode ends.

    monkeypatch.setattr(
        import_module("torch.optim.optimizer"), "_get_fused_kernels_supported_devices", lambda: ["meta"]
    )
    env = ToyEnv(device="meta")
    obs = env.get_observations()
    alg, steps = Ensemble(obs, env, runner.cfg, "meta"), to_meta(runner.alg.minibatches)
    flags, scores = torch.zeros(24, dtype=torch.long, device="meta"), torch.zeros(24, device="meta")
    extras = {"time_outs": flags.bool(), "fitness": scores, "episode_metrics": {"successes": scores}}
    with OnlyMeta():
        with torch.inference_mode():
            for _ in range(2):
                assert alg.act(obs).is_meta
                alg.process_env_step(obs, scores, flags, extras)
        assert all(term.is_meta for term in alg.trainer.fit(steps).values())
