"""What can be added to the learner: the protocol, and one file for each built-in use of it."""
