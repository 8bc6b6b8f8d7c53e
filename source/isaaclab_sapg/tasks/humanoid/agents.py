"""Agent settings of the humanoid tasks."""

from isaaclab_sapg.tasks.common.agent_cfg import Agents
from isaaclab_sapg.tasks.common.locomotion_settings import CPO_LOCOMOTION, CPU_LOCOMOTION, EPO_LOCOMOTION

_AGENTS = Agents(CPO_LOCOMOTION, EPO_LOCOMOTION, CPO_LOCOMOTION, cpu=CPU_LOCOMOTION | {"init_std": 0.5})

AGENTS = {"Humanoid": _AGENTS, "HumanoidRun": _AGENTS}
