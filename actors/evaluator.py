"""The evaluator: one environment, played slowly with the mixture that `evaluator.mixture` names.

It takes new weights in mid-episode as actors do, because one of its episodes may span much of a run.
"""

import numpy as np

from ..agents.agent import Agent
from ..agents.exploration.bandit import Advice
from ..agents.messages import Episode
from ..agents.policy import Behaviour
from ..agents.window import Moment
from ..config.settings import Settings
from ..envs.guard import START_FACTOR, guarded
from ..envs.make import make_envs
from .follower import FetchWeights, Follower
from .player import Player


class Evaluator:
    def __init__(self, settings: Settings, seeds: np.ndarray, fetch: FetchWeights, *, noisy: bool = False) -> None:
        """`seeds` is [1], or [N] for N environments that play one episode each."""
        behaviour = Behaviour.evaluated(settings, noisy=noisy)
        with guarded(settings.actor.timeout_seconds * START_FACTOR):
            envs = make_envs(settings, len(seeds), seed=int(seeds[0]))
        self._weights = Follower(Agent(settings, envs.spec), fetch)
        self.player = Player(self._weights.agent, envs, seeds, behaviour, "evaluator")

    def heed(self, advice: Advice | None) -> None:
        """Play the best mixture from the next episode on, if the settings ask for that."""
        if advice and self._weights.agent.settings.evaluator.mixture == "best":
            self.play(advice.best)

    def play(self, mixture: int) -> None:
        """From the next episode on."""
        self.player.policy.mixtures = np.array([mixture])

    def step(self, bonus_statistics: dict[str, float]) -> list[Episode]:
        """Take one step, and return the episode if it ends. A new episode starts from the actors' statistics."""
        return self.watch(bonus_statistics).finished

    def watch(self, bonus_statistics: dict[str, float]) -> Moment:
        """As `step`, returning all that was made of the observation."""
        self._weights.tick()
        if self.player.arrival.first.all():
            self.player.scorer.refresh()
            self.player.scorer.restore(bonus_statistics)
        return self.player.step()

    def close(self) -> None:
        self.player.envs.close()
