"""The learner. It builds on torch, tensordict and rsl_rl, and never imports Isaac Lab."""
