"""Built-in robots: their kinematics, masses and shapes as data, and the writer that turns them into USD."""
