"""The evaluator: plays without exploring, with the mixture that `evaluator.mixture` names."""

import numpy as np
import torch

from ..agents.agent import Agent
from ..agents.exploration.bandit import Advice
from ..agents.messages import Episode, Weights
from ..agents.policy import Behaviour
from ..agents.window import ActorOutput
from ..config.settings import Settings
from ..envs.atari import AtariGames
from ..envs.guard import START_FACTOR, guarded
from ..envs.make import make_envs
from .follower import FetchWeights, WeightClient
from .player import Player


class Evaluator:
    def __init__(
        self,
        settings: Settings,
        seeds: np.ndarray,
        fetch: FetchWeights,
        *,
        noisy: bool = False,
        device: torch.device | None = None,
    ) -> None:
        """`seeds` is [1], or [N] for N environments that play one episode each. It may act on a `device`."""
        if settings.network.precision == "auto":  # so that a score, and an export's, is the same on any machine
            settings = settings.model_copy(
                update={"network": settings.network.model_copy(update={"precision": "float32"})}
            )
        self.settings, self._behaviour = settings, Behaviour.evaluated(settings, noisy=noisy)
        self._random, self._follows = np.random.default_rng(seeds), True
        with guarded(settings.actor.timeout_seconds * START_FACTOR):
            envs = make_envs(settings, len(seeds), seed=int(seeds[0]))
        self._weights = WeightClient(Agent(settings, envs.spec), fetch, device)
        self.player = Player(self._weights.agent, envs, seeds, self._behaviour, "evaluator", self._weights.twin)

    def begin(self, weights: Weights) -> None:
        """Start new episodes with new seeds, and from now on play these weights and no newer ones."""
        self._weights.take(weights)
        self._follows, envs = False, self.player.envs
        if isinstance(envs.envs, AtariGames):
            envs.envs.resting.clear()
        self.player.restart(self._random.integers(2**31, size=envs.count), self._behaviour)

    def rest(self, envs: list[int]) -> None:
        """These have played their episode. Atari games then stand still, at no cost."""
        if isinstance(games := self.player.envs.envs, AtariGames):
            games.resting.update(envs)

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

    def watch(self, bonus_statistics: dict[str, float]) -> ActorOutput:
        """As `step`, returning all that was made of the observation."""
        if self._follows:
            self._weights.tick()
        if self.player.arrival.first.all():
            self.player.scorer.refresh()
            self.player.scorer.restore(bonus_statistics)
        return self.player.step()

    def close(self) -> None:
        self.player.envs.close()
