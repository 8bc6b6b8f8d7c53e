"""In-hand cube reorientation."""

from isaaclab_sapg.tasks.common.registration import register_own

register_own("ShadowHand", __name__, "InHandEnv")
register_own("AllegroHand", __name__, "InHandEnv")
