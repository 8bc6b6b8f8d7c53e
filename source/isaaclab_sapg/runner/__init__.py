"""The training loop, with its signals, resuming and logs."""
