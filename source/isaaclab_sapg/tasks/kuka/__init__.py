"""The Allegro-Kuka tasks."""

from isaaclab_sapg.tasks.common.registration import register_own

register_own("Reorient", __name__, "KukaEnv")
register_own("Regrasp", __name__, "KukaEnv")
register_own("Throw", __name__, "KukaEnv")
register_own("TwoArm-Reorient", __name__, "KukaEnv")
register_own("TwoArm-Regrasp", __name__, "KukaEnv")
register_own("TwoArm-Reorient-Obstacle", __name__, "KukaEnv")
