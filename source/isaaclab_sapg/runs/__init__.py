"""The run folder and its files. Nothing else knows their names."""
