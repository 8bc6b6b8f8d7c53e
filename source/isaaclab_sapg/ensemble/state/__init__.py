"""What a checkpoint holds, in this package's formats and in rsl_rl's."""
