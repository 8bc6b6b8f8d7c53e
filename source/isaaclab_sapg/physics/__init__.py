"""Physics backends, plugged in through Isaac Lab's solver configs and managers."""
