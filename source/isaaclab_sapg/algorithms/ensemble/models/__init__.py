"""rsl_rl's models as populations of policies, and back."""
