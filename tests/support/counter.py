"""A Gymnasium environment whose every value is known. Importing this registers it."""

import gymnasium as gym
import numpy as np


class Counter(gym.Env):
    """Observes its step count and its last action, and terminates after `falls_at` steps."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    action_space = gym.spaces.Box(np.float32([0, -np.inf]), np.float32([10, np.inf]))
    observation_space = gym.spaces.Dict(count=gym.spaces.Box(0, 99), last=action_space, side=gym.spaces.Discrete(2))

    def __init__(self, falls_at=99, render_mode=None):
        self.falls_at, self.render_mode = falls_at, render_mode

    def reset(self, seed=None, options=None):
        self.count = 0
        return self.observe(np.zeros(2, np.float32)), {}

    def step(self, action):
        self.count += 1
        return self.observe(action), float(self.count), self.count == self.falls_at, False, {}

    def render(self):
        return np.full((16, 16, 3), 100 * self.count, np.uint8)

    def observe(self, action):
        return {"count": np.float32([self.count]), "last": action, "side": 1}


gym.register("SapgCounter-v0", Counter, max_episode_steps=3, disable_env_checker=True)
