"""Agent settings of the Allegro-Kuka tasks."""

from __future__ import annotations

from dataclasses import replace

from isaaclab_sapg.tasks.common.agent_cfg import Agents, Settings

_PAPER = Settings(
    lstm=768, hidden_dims=(768, 512, 256), learning_rate=1e-4, clip=0.1, horizon=16, epochs=2, micro_batch_size=32_768
)
_CPU = {
    "micro_batch_size": None,
    "lstm": 128,
    "hidden_dims": (256, 128),
    "learning_rate": 5e-4,
    "clip": 0.2,
    "epochs": 4,
    "iterations": 2000,
}
_AIDED = {
    "lstm": None,
    "gamma": 0.98,
    "lam": 0.9,
    "init_std": 0.35,
    "epochs": 3,
    "minibatches": 8,
    "value_loss": 1.0,
    "bounds": 0.005,
    "imitation": 0.3,
}
_MUTATED = (
    *(
        "desired_kl",
        "max_grad_norm",
        "value_loss_coef",
        "bounds_loss_coef",
        "clip_param",
        "num_learning_epochs",
        "gamma",
    ),
)


def _agents(entropy_scale: float, cpo_entropy_scale: float, temperature: float = 0.2) -> Agents:
    sapg = replace(_PAPER, entropy_scale=entropy_scale)
    cpo = replace(_PAPER, entropy_scale=cpo_entropy_scale, temperature=temperature)
    return Agents(sapg, replace(sapg, bounds=1e-5), cpo, _CPU, pbt_mutates=_MUTATED)


AGENTS = {
    "Reorient": replace(_agents(0.005, 0.005), aided=_AIDED),
    "Regrasp": replace(_agents(0.0, 0.0), aided=_AIDED),
    "Throw": _agents(0.0, 0.0, temperature=0.1),
    "TwoArmReorient": _agents(0.002, 0.005),
    "TwoArmRegrasp": _agents(0.002, 0.0),
    "TwoArmReorientObstacle": _agents(0.002, 0.005),
}
