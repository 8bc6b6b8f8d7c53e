"""Errors, checks and plumbing that every other folder may use."""
