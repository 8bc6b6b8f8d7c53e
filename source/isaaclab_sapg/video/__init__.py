"""Headless video: a one-world mirror of the scene, and its recorders."""
