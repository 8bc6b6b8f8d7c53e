"""How well each algorithm learns, on small tasks that need no simulator."""
