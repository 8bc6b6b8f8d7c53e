"""Agent settings of the parkour task. Only EPO's paper has them."""

from isaaclab_sapg.tasks.common.agent_cfg import Agents
from isaaclab_sapg.tasks.common.locomotion_settings import CPU_LOCOMOTION, EPO_LOCOMOTION

_CPU = CPU_LOCOMOTION | {"hidden_dims": (128, 64), "init_std": 0.5, "reward_scale": 1.0}

AGENTS = {"Parkour": Agents(EPO_LOCOMOTION, EPO_LOCOMOTION, EPO_LOCOMOTION, _CPU, clip_actions=4.8)}
