"""Environments that show text and ids."""

import gymnasium
import numpy as np
from gymnasium import spaces

DOORS = ["rød", "зелёный", "青"]


class Orders(gymnasium.Env):
    """One step, which pays for the door that is named first. Its words alone do not tell which that is."""

    observation_space, action_space = spaces.Text(60), spaces.Discrete(len(DOORS))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.order = self.np_random.permutation(len(DOORS))
        return "open the {} door, then the {} door, then the {} door".format(*(DOORS[i] for i in self.order)), {}

    def step(self, action):
        return "", float(action == self.order[0]), True, False, {}


class Everything(gymnasium.Env):
    """Shows a random value of each kind of part, for five steps."""

    action_space = spaces.Discrete(3)

    def __init__(self):
        self.observation_space = spaces.Dict(
            camera=spaces.Box(0, 255, (2, 12, 12, 1), np.uint8),
            depth=spaces.Box(0, 1, (10, 10), np.float32),
            glyphs=spaces.Box(-1, 5975, (5, 6), np.int16),
            item=spaces.Discrete(10**9, start=5),
            speed=spaces.Box(-1, 1, (2,), np.float32),
            words=spaces.Text(6, charset="ab é"),
        )

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.observation_space.sample(), {"action_mask": [1, 1, 0]}

    def step(self, action):
        self.steps += 1
        return self.observation_space.sample(), 1.0 + action, self.steps == 5, False, {"action_mask": [1, 0, 1]}
