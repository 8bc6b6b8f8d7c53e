"""Targets, losses and gradient steps."""
