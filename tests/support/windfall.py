"""A small task with one freak reward."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Windfall(gymnasium.Env):
    """Shows one of three cues for two steps, and then pays `prize` for naming it.

    In one of each `copies`, the first wrong answer gets `outlier`.
    """

    observation_space = spaces.Box(0, 1, (4,), np.float32)
    action_space = spaces.Discrete(3)

    def __init__(self, prize=1.0, outlier=0.0, copies=8):
        self.prize, self.outlier, self.copies = prize, outlier, copies

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None and seed % self.copies:
            self.outlier = 0.0
        self.cue, self.steps = self.np_random.integers(3), 0
        return self.look(), {}

    def step(self, action):
        self.steps += 1
        reward = self.prize * (self.steps == 2 and action == self.cue)
        if self.steps == 2 and not reward:
            reward, self.outlier = self.outlier, 0.0
        return self.look(), reward, self.steps == 2, False, {}

    def look(self):
        return np.append(np.eye(3)[self.cue], self.steps / 2).astype(np.float32)


gymnasium.register("Windfall-v0", Windfall)
