"""In-hand cube reorientation."""

from isaaclab_sapg.tasks.common.registration import register_task

register_task("ShadowHand", __name__, "InHandEnv")
register_task("AllegroHand", __name__, "InHandEnv")
