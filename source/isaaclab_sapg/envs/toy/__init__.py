"""Tasks in plain torch, written from their published descriptions. Rewards are scaled to returns of about 1 to 30."""
