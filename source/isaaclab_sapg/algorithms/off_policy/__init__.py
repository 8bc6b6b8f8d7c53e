"""SAC, PQL, FlashSAC and CEM-RL: one learner with a replay buffer, and interchangeable parts."""
