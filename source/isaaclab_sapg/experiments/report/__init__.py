"""Reads run folders: statistics, plots and the report. Needs no simulator."""
