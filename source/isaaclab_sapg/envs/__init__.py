"""Turns a task into a running environment."""
