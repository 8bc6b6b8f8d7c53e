"""The Allegro-Kuka tasks."""

from isaaclab_sapg.tasks.common.registration import register_task

register_task("Reorient", __name__, "KukaEnv")
register_task("Regrasp", __name__, "KukaEnv")
register_task("Throw", __name__, "KukaEnv")
register_task("TwoArm-Reorient", __name__, "KukaEnv")
register_task("TwoArm-Regrasp", __name__, "KukaEnv")
register_task("TwoArm-Reorient-Obstacle", __name__, "KukaEnv")
