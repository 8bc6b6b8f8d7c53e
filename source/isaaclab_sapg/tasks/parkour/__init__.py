"""Unitree A1 parkour."""

from isaaclab_sapg.tasks.common.registration import register_own

register_own("Parkour", __name__, "ParkourEnv")
