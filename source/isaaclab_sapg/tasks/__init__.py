"""Registers the tasks with Gymnasium. Every ``isaaclab`` command imports this, so it loads no task code."""

from . import anymal, franka, humanoid, in_hand, kuka, parkour

__all__ = ["anymal", "franka", "humanoid", "in_hand", "kuka", "parkour"]
