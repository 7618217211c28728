"""The actor: plays a batch of environments and makes sequences for replay."""

import time
from collections.abc import Callable

import numpy as np

from ..agents.agent import Agent
from ..agents.policy import Behaviour
from ..config.messages import PlayReport, Weights
from ..config.settings import Settings
from ..envs.make import make_envs
from ..replay.sequence import Parcel
from .player import Player
from .sequences import SequenceBuilder

# Given the version held, returns other weights if there are any.
FetchWeights = Callable[[int], Weights | None]


class Follower:
    """An agent that copies the learner's weights."""

    def __init__(self, agent: Agent, fetch: FetchWeights) -> None:
        self.agent, self._fetch = agent, fetch
        self.version = -1
        self.refresh()
        while self.version < 0:  # the learner is still starting
            time.sleep(0.1)
            self.refresh()

    def refresh(self) -> None:
        if (weights := self._fetch(self.version)) is not None:
            self.agent.load_weights(weights.blob)
            self.version = weights.version


class Actor:
    def __init__(
        self, settings: Settings, seeds: np.ndarray, fetch: FetchWeights, bonus_statistics: dict[str, float]
    ) -> None:
        """Plays one environment for each of `seeds`."""
        envs = make_envs(settings, len(seeds))
        self.weights = Follower(Agent(settings, envs.spec), fetch)
        self.player = Player(self.weights.agent, envs, seeds, Behaviour.exploring(settings), "actor")
        self.player.scorer.restore(bonus_statistics)
        self._sequences = SequenceBuilder(self.weights.agent, envs.count)
        self._refresh_steps = settings.actor.refresh_steps
        self._ticks = 0
        self._report = PlayReport()

    @property
    def unreported_steps(self) -> int:
        return self._report.steps

    def step(self) -> Parcel | None:
        """Step every environment once. Returns new sequences when there are some."""
        self._ticks += 1
        if self._ticks % self._refresh_steps == 0:
            self.weights.refresh()
        moment = self.player.step()
        self._report.steps += int((~moment.rows["last"]).sum())
        self._report.episodes += moment.finished
        arrived = ~moment.rows["first"]
        for name, part in moment.bonus_parts.items():
            values = part[arrived].astype(np.float64)
            moments = np.array([len(values), values.sum(), values @ values])
            self._report.moments[name] = self._report.moments.get(name, 0) + moments
        return self._sequences.add(moment)

    def report(self) -> PlayReport:
        report, self._report = self._report, PlayReport()
        report.bonus_statistics = self.player.scorer.statistics()
        return report

    def close(self) -> None:
        self.player.envs.close()
