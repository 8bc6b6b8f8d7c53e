"""Agent settings of the parkour task. Only EPO's paper has them."""

from isaaclab_sapg.tasks.common.agents import CPU_LOCOMOTION, EPO_LOCOMOTION, Agents, with_coupling

_CPU = CPU_LOCOMOTION | {"actor.hidden_dims": [128, 64], "algorithm.reward_scale": 1.0}

AGENTS = {"Parkour": Agents(EPO_LOCOMOTION, EPO_LOCOMOTION, with_coupling(EPO_LOCOMOTION), _CPU, clip_actions=4.8)}
