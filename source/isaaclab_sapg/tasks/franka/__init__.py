"""The Franka cube tasks."""

from isaaclab_sapg.tasks.common.registration import register_task

register_task("FrankaStack", __name__, "FrankaEnv")
register_task("FrankaPush", __name__, "FrankaEnv")
