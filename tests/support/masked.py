"""An environment that masks its actions, and ends the program that sends a forbidden one."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Forbidden(BaseException):
    """Not an Exception, which a run would bear and count."""


class Doors(gymnasium.Env):
    """Two of five actions are allowed, drawn anew at each step. None is, once the episode has terminated."""

    action_space = spaces.Discrete(5, start=1)

    def __init__(self, where="info", empty_at=7, silent_reset=False):
        self.where, self.empty_at, self.silent_reset = where, empty_at, silent_reset
        parts = {"steps": spaces.Box(0, 7, (1,), np.float32)}
        self.observation_space = spaces.Dict(
            parts | ({"action_mask": spaces.MultiBinary(5)} if where != "info" else {})
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        observation, info = self.show()
        return observation, {} if self.silent_reset else info

    def step(self, action):
        if not self.mask[action - 1] and not self.silent_reset:
            raise Forbidden(action)
        self.steps += 1
        observation, info = self.show()
        return observation, -float(action), self.steps == 7, False, info

    def show(self):
        self.mask = self.np_random.permutation(np.int8([1, 1, 0, 0, 0])) * (self.steps != self.empty_at)
        observation, mask = {"steps": np.float32([self.steps])}, {"action_mask": self.mask}
        return (observation, mask) if self.where == "info" else (observation | mask, {})
