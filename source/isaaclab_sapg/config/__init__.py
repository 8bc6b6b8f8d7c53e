"""From a command and its overrides to checked configs."""
