"""ANYmal C on flat ground."""

from isaaclab_sapg.tasks.common.registration import register_task

register_task("Anymal", __name__, "AnymalEnv")
