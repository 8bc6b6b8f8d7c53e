"""The humanoid tasks."""

from isaaclab_sapg.tasks.common.registration import register_task

register_task("Humanoid", __name__, "HumanoidEnv")
register_task("HumanoidRun", __name__, "HumanoidRunEnv")
