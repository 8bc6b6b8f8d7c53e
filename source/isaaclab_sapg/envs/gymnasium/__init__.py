"""Any Gymnasium environment with continuous actions."""
