"""Factories and wrappers, as a user's module has them."""

import gymnasium
import toys


def build(length=2):
    return Verdict(toys.Counter(lengths=(length,)))


def chain():
    return gymnasium.make("CartPole-v1", max_episode_steps=30_000)


def nothing():
    pass


def shared(one=toys.Counter()):  # noqa: B008
    return one


class Verdict(gymnasium.Wrapper):
    def step(self, action):
        *result, _ = self.env.step(action)
        return *result, {"success": True, "found": {"keys": 3}}


class Paying(gymnasium.RewardWrapper):
    def __init__(self, env, times=0, plus=1):
        super().__init__(env)
        self.times, self.plus = times, plus

    def reward(self, reward):
        return self.times * reward + self.plus


gymnasium.register("Verdict-v0", build, kwargs={"length": 7})
