"""Environments for runs that are to be sick, or whose score gives the policy away."""

import time

import gymnasium
import numpy as np
from gymnasium import spaces


class Void(gymnasium.Env):
    """Ten steps on which actions have no effect. It shows noise of this `spread`, and pays `prize` for each step."""

    observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float32)
    action_space = spaces.Discrete(3)

    def __init__(self, spread=1.0, prize=0.0, length=10, seconds=0.0):
        self.spread, self.prize, self.length, self.seconds = spread, prize, length, seconds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.look(), {}

    def step(self, action):
        self.steps += 1
        time.sleep(self.seconds)
        return self.look(), self.prize, self.steps == self.length, False, {}

    def look(self):
        return self.np_random.normal(0, self.spread, 4).astype(np.float32)


class Signature(Void):
    """Always the same twelve observations. The score is different for every sequence of actions."""

    def __init__(self):
        super().__init__(length=12)

    def step(self, action):
        observation, _, over, cut, info = super().step(action)
        return observation, (action + self.steps) % 3 * (1 + 3.0**-self.steps), over, cut, info

    def look(self):
        return np.sin(np.arange(1, 5) * self.steps * 1.7).astype(np.float32)


for toy in (Void, Signature):
    gymnasium.register(f"{toy.__name__}-v0", toy)
