"""The learners, and the registry that names them. Nothing here imports Isaac Lab."""
