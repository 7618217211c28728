"""Environments with the habits and faults that users' have. `HOOKS` lets a test script the one named `Scripted`."""

import random

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

HOOKS = {}


class Scripted(gymnasium.Env):
    """Five steps that pay 1 each, showing [steps]. Any attribute or method in `HOOKS` takes the place of its own."""

    observation_space = spaces.Box(0, 5, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self):
        for name, hook in HOOKS.items():
            setattr(self, name, hook.__get__(self) if callable(hook) else hook)
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.show(), {}

    def step(self, action):
        self.steps += 1
        return self.show(), self.pay(action), self.steps == 5, False, {}

    def show(self):
        return np.float32([self.steps])

    def pay(self, action):
        return 1.0


class Moded(Scripted):
    """Takes its render mode as Gymnasium asks."""

    def __init__(self, render_mode=None):
        self.render_mode = render_mode
        super().__init__()


class Switched(Scripted):
    """Renders only if its own argument says so."""

    def __init__(self, do_render=False):
        self.draws = do_render
        super().__init__()


class Stumbling(Scripted):
    """Each step and reset fails with that chance, and a failed one is of no more use."""

    def __init__(self, step=0.0, reset=0.0):
        super().__init__()
        self.chances, self.broken = {"step": step, "reset": reset}, False

    def show(self):
        assert not self.broken, "it was not rebuilt"
        if self.np_random.random() < self.chances["step" if self.steps else "reset"]:
            self.broken = True
            raise TimeoutError("the simulator stumbled")
        return super().show()


class Careless(Scripted):
    """Draws from every generator there is, and seeds none."""

    def __init__(self):
        super().__init__()
        self.action_space, self.observation_space = spaces.Discrete(3), spaces.Box(0, 5, (1,), np.float32)
        self.offset = np.random.rand()

    def show(self):
        return self.observation_space.sample()

    def pay(self, action):
        draws = random.random(), np.random.rand(), torch.rand(()).item(), self.np_random.random()
        return self.offset + sum(draws) + self.action_space.sample()


for env in (Scripted, Moded, Switched, Stumbling, Careless):
    gymnasium.register(f"{env.__name__}-v0", env)
gymnasium.register("Ram-v0", "ale_py.env:AtariEnv", kwargs={"game": "asterix", "obs_type": "ram", "frameskip": 2})
gymnasium.register(
    "ALE/Clipped-v5",
    lambda: gymnasium.wrappers.ClipReward(gymnasium.make("Ram-v0"), -1, 1),
)
