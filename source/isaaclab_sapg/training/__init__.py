"""The runner and its logger, and what the commands train, play and evaluate do."""
