"""The rollout, and the training rows that index it."""
