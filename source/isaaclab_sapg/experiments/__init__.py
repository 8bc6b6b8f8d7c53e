"""Sweeps, reports and benchmarks."""
