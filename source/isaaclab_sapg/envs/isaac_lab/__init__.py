"""Isaac Lab's tasks: this package's, Isaac Lab's own and those of other extensions."""
