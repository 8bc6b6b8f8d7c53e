"""Agent settings of the Franka tasks. Only CPO's paper has them."""

from isaaclab_sapg.tasks.common.agents import AIDED, CLOSE_START, CPU, PAPER, Agents, lstm, rollout, with_coupling

_PAPER = {
    **PAPER,
    **rollout(16, 5e9),
    **lstm(256),
    "actor.hidden_dims": [256, 128, 64],
    "algorithm.desired_kl": 0.008,
    "algorithm.num_learning_epochs": 8,
    "algorithm.reward_scale": 1.0,
    "algorithm.entropy_scale": 0.005,
    "algorithm.discriminator.hidden_dims": [256, 128, 64],
}
_CPU = CPU | {"actor.rnn_hidden_dim": 64, "actor.hidden_dims": [128, 64], "algorithm.desired_kl": 0.016}
_AIDED = {
    **AIDED,
    **CLOSE_START,
    "max_iterations": 400,
    "actor.hidden_dims": [128, 128, 64],
    "actor.distribution_cfg.init_std": 0.35,
    "algorithm.imitation.weight": 3.0,
}

_AGENTS = Agents(_PAPER, _PAPER, with_coupling(_PAPER, beta=0.0005, temperature=0.1), _CPU, aided=_AIDED)
AGENTS = {"FrankaStack": _AGENTS, "FrankaPush": _AGENTS}
