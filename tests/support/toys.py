"""Small environments whose every step can be predicted. Named as `toys:Id`, they also stand for a user's module."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Counter(gymnasium.Env):
    """Shows [seed, episode, step, last action + 1] and pays 10 * step + action.

    Episodes take the `lengths` in turn, from a place that depends on the seed. A negative length is a truncation.
    """

    observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float32)
    action_space = spaces.Discrete(3)

    def __init__(self, lengths=(1, 2, -3, 11, -1, 5), nan_reward_at=0, nan_observation_at=0, crash_at=0):
        self.lengths, self.nan_reward_at, self.nan_observation_at = lengths, nan_reward_at, nan_observation_at
        self.crash_at = crash_at
        self.tag = self.episode = self.steps = self.lifetime = 0

    def reset(self, *, seed=None, options=None):
        self.tag = self.tag if seed is None else seed % 1000
        self.episode += 1
        self.steps = 0
        return np.array([self.tag, self.episode, 0, 0], np.float32), {}

    def step(self, action):
        self.steps += 1
        self.lifetime += 1
        if self.lifetime == self.crash_at:
            raise OSError("the simulator fell over")
        length = self.lengths[(self.tag + self.episode) % len(self.lengths)]
        observation = np.array([self.tag, self.episode, self.steps, action + 1], np.float32)
        if self.lifetime == self.nan_observation_at:
            observation[0] = np.nan
        reward = np.nan if self.lifetime == self.nan_reward_at else 10.0 * self.steps + action
        info = {"steps": self.steps, "text": "x", "moves": np.arange(self.steps + self.tag % 2)}
        return observation, reward, self.steps == length, self.steps == -length, info


class Recall(gymnasium.Env):
    """Shows one of three cues, hides it for two steps, then pays 1 for naming it. Without memory: a third."""

    action_space = spaces.Discrete(3)

    def __init__(self, scale=1.0, offset=0.0, prize=1.0):
        self.observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float64)
        self.scale, self.offset, self.prize = scale, offset, prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = self.np_random.integers(3), 0
        return np.eye(4)[self.cue] * self.scale + self.offset, {}

    def step(self, action):
        self.steps += 1
        over = self.steps == 3
        observation = np.eye(4)[3] * self.steps * self.scale + self.offset
        info = {"real_home": not Path.home().name.startswith("ngu-")}
        return observation, self.prize * (over and action == self.cue), over, False, info


class Spaces(gymnasium.Env):
    """Random observations from any space. It never ends."""

    def __init__(self, observation_space=None, action_space=None):
        self.observation_space = spaces.Discrete(2) if observation_space is None else observation_space
        self.action_space = spaces.Discrete(2) if action_space is None else action_space
        self.taken = []

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.shown = self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.taken.append(action)
        self.shown = self.observation_space.sample()
        return self.shown, 0.0, False, False, {}


class Flaky(Recall):
    """Fails at its 300th step, past the start-up trial, for as long as it can take a file out of `tickets`.

    Without that folder, every step fails.
    """

    def __init__(self, tickets, how="crash"):
        super().__init__()
        self.tickets, self.how, self.lifetime = Path(tickets), how, 0

    def step(self, action):
        self.lifetime += 1
        if not self.tickets.exists():
            raise OSError("the simulator fell over")
        if self.lifetime == 300 and (ticket := next(self.tickets.iterdir(), None)):
            ticket.unlink()
            if self.how == "crash":
                raise OSError("the simulator fell over")
            if self.how == "freeze":  # no signal handler can run
                os.kill(os.getpid(), signal.SIGSTOP)
            time.sleep(3600)
        return super().step(action)


def tickets(folder, count):
    folder.mkdir(exist_ok=True)
    for index in range(count):
        (folder / str(index)).touch()
    return ["--env-arg", f"tickets={folder}"]


for toy in (Counter, Recall, Spaces, Flaky):
    gymnasium.register(f"{toy.__name__}-v0", toy)
