"""The Allegro-Kuka tasks."""

from isaaclab_sapg.tasks.common.registration import register_task

register_task("Reorient", __name__, "KukaEnv")
