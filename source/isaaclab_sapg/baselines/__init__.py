"""Learners to compare the ensembles with."""
