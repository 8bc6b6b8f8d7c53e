"""Agent settings of the Allegro-Kuka tasks."""

from dataclasses import replace

from isaaclab_sapg.tasks.common.agents import AIDED, CLOSE_START, CPU, PAPER, Agents, lstm, rollout, with_coupling

_PAPER = {
    **PAPER,
    **rollout(16),
    **lstm(768),
    "actor.hidden_dims": [768, 512, 256],
    "algorithm.learning_rate": 1e-4,
    "algorithm.clip_param": 0.1,
    "algorithm.num_learning_epochs": 2,
    "algorithm.micro_batch_size": 32_768,
}
_CPU = CPU | {
    "actor.rnn_hidden_dim": 128,
    "actor.hidden_dims": [256, 128],
    "algorithm.learning_rate": 5e-4,
    "algorithm.clip_param": 0.2,
    "algorithm.micro_batch_size": None,
}
_AIDED = {
    **AIDED,
    "actor.distribution_cfg.init_std": 0.35,
    "algorithm.num_learning_epochs": 3,
    "algorithm.imitation.weight": 0.3,
}
_MUTATED = [
    *("desired_kl", "max_grad_norm", "value_loss_coef", "bounds_loss_coef", "clip_param", "num_learning_epochs"),
    "gamma",
]
_TERMS = ["reach", "lift", "lift_bonus", "progress", "goal", "arm_motion", "hand_motion"]


def _agents(entropy_scale: float, cpo_entropy_scale: float, temperature: float = 0.2) -> Agents:
    sapg = _PAPER | {"algorithm.entropy_scale": entropy_scale}
    epo = sapg | {"algorithm.bounds_loss_coef": 1e-5}
    cpo = with_coupling(_PAPER | {"algorithm.entropy_scale": cpo_entropy_scale}, temperature=temperature)
    return Agents(sapg, epo, cpo, _CPU, by_algorithm={"pbt": {"pbt.mutate": _MUTATED, "pbt.mutate_rewards": _TERMS}})


AGENTS = {
    "Reorient": replace(_agents(0.005, 0.005), aided=_AIDED),
    "Regrasp": replace(_agents(0.0, 0.0), aided=_AIDED | CLOSE_START),
    "Throw": _agents(0.0, 0.0, temperature=0.1),
    "TwoArmReorient": _agents(0.002, 0.005),
    "TwoArmRegrasp": _agents(0.002, 0.0),
    "TwoArmReorientObstacle": _agents(0.002, 0.005),
}
