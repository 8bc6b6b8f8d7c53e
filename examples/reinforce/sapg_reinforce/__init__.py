"""Adds ``--algo reinforce``. Every command imports this module, so the learner has a module of its own."""

from isaaclab_sapg import register_algorithm

register_algorithm("reinforce", "sapg_reinforce.learner:Reinforce")
