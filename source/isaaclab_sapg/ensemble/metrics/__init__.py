"""What is measured, and never learned from."""
