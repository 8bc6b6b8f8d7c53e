"""Settings, recipes, and the conversion of PPO configs."""
