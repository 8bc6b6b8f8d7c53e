"""Measurements of the learner, the physics backends and the whole loop."""
