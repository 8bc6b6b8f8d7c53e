"""Agent settings of the ANYmal task."""

from isaaclab_sapg.tasks.common.agents import CPO_LOCOMOTION, CPU_LOCOMOTION, EPO_LOCOMOTION, Agents, with_coupling

_CPO = CPO_LOCOMOTION | {"algorithm.learning_rate": 3e-4, "algorithm.reward_scale": 1.0}
_EPO = EPO_LOCOMOTION | {"algorithm.reward_scale": 1.0}

AGENTS = {"Anymal": Agents(_CPO, _EPO, with_coupling(_CPO), CPU_LOCOMOTION)}
