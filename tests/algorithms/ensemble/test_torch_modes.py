"""The learner under PyTorch's deterministic algorithms, and under compilation with CUDA graphs."""

import pytest
import torch

from tests.support.toy import EVERYTHING, make_runner, plain, weights


@pytest.mark.parametrize(("algo", "network"), [("ecpo", "mlp"), ("ecpo", "lstm"), ("pbt", "mlp")])
def test_every_operation_has_a_deterministic_form(algo, network):
    def trained():
        keys = EVERYTHING if algo == "ecpo" else {"num_policies": 2}
        runner = make_runner(algo, network, normalize_advantage_per_mini_batch=True, **keys)
        runner.learn(2)
        return plain(runner.alg.save()["actor_state_dict"])

    usual = trained()
    torch.use_deterministic_algorithms(True)
    try:
        assert trained() == usual
    finally:
        torch.use_deterministic_algorithms(False)


def test_no_graph_is_recorded_in_inference_mode():
    """The update's CUDA graph could not be recorded after one that was. Only the modes are checked here."""
    runner, modes = make_runner(), set()
    runner = type(runner)(runner.env, runner.cfg | {"torch_compile_mode": "reduce-overhead"})
    runner.alg.actor.register_forward_hook(
        lambda *_: modes.add((torch.is_inference_mode_enabled(), torch.is_grad_enabled()))
    )
    before = plain(weights(runner))
    with torch.compiler.set_stance("force_eager"):
        runner.learn(1)
    assert modes == {(False, False), (False, True)}
    assert plain(weights(runner)) != before
