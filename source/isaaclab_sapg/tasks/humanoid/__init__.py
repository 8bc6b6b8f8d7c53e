"""The humanoid tasks."""

from isaaclab_sapg.tasks.common.registration import register_own

register_own("Humanoid", __name__, "HumanoidEnv")
register_own("HumanoidRun", __name__, "HumanoidRunEnv")
