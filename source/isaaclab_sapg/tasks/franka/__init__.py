"""The Franka cube tasks."""

from isaaclab_sapg.tasks.common.registration import register_own

register_own("FrankaStack", __name__, "FrankaEnv")
register_own("FrankaPush", __name__, "FrankaEnv")
