"""Registers the tasks with Gymnasium. Every ``isaaclab`` command imports this, so it loads no task code."""

from . import kuka

__all__ = ["kuka"]
