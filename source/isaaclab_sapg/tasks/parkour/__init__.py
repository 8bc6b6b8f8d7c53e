"""Unitree A1 parkour."""

from isaaclab_sapg.tasks.common.registration import register_task

register_task("Parkour", __name__, "ParkourEnv")
