"""Agent settings of the humanoid tasks."""

from isaaclab_sapg.tasks.common.agents import CPO_LOCOMOTION, CPU_LOCOMOTION, EPO_LOCOMOTION, Agents, with_coupling

_AGENTS = Agents(CPO_LOCOMOTION, EPO_LOCOMOTION, with_coupling(CPO_LOCOMOTION), CPU_LOCOMOTION)

AGENTS = {"Humanoid": _AGENTS, "HumanoidRun": _AGENTS}
