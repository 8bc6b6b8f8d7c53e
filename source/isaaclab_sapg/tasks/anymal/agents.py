"""Agent settings of the ANYmal task."""

from dataclasses import replace

from isaaclab_sapg.tasks.common.agent_cfg import Agents
from isaaclab_sapg.tasks.common.locomotion_settings import CPO_LOCOMOTION, CPU_LOCOMOTION, EPO_LOCOMOTION

_CPO = replace(CPO_LOCOMOTION, learning_rate=3e-4, reward_scale=1.0)
_EPO = replace(EPO_LOCOMOTION, reward_scale=1.0)

AGENTS = {"Anymal": Agents(_CPO, _EPO, _CPO, cpu=CPU_LOCOMOTION | {"init_std": 0.5})}
