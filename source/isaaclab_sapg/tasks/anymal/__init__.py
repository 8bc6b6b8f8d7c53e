"""ANYmal C on flat ground."""

from isaaclab_sapg.tasks.common.registration import register_own

register_own("Anymal", __name__, "AnymalEnv")
