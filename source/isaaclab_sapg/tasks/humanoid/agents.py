"""Agent settings of the humanoid tasks."""

from dataclasses import replace

from isaaclab_sapg.tasks.common.agents import (
    AIDED,
    CLOSE_START,
    CPO_LOCOMOTION,
    CPU_LOCOMOTION,
    EPO_LOCOMOTION,
    Agents,
    with_coupling,
)

_AGENTS = Agents(CPO_LOCOMOTION, EPO_LOCOMOTION, with_coupling(CPO_LOCOMOTION), CPU_LOCOMOTION)
_AIDED = {
    **AIDED,
    **CLOSE_START,
    "max_iterations": 800,
    "actor.distribution_cfg.init_std": 0.35,
    "algorithm.learning_rate": 5e-4,
    "algorithm.schedule": "adaptive_epoch",
    "algorithm.desired_kl": 0.03,
    "algorithm.num_mini_batches": 12,
    "algorithm.entropy_coef": 0.002,
    "algorithm.use_clipped_value_loss": False,
    "algorithm.shared_trunk": False,
    "algorithm.symmetry_cfg": {
        "data_augmentation_func": "isaaclab_sapg.tasks.humanoid.symmetry:mirror",
        "use_data_augmentation": True,
        "use_mirror_loss": True,
        "mirror_loss_coeff": 2.0,
    },
}

AGENTS = {"Humanoid": replace(_AGENTS, aided=_AIDED), "HumanoidRun": _AGENTS}
