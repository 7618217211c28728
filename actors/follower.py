"""An agent that copies the learner's weights."""

import time
from collections.abc import Callable

import torch

from ..agents.agent import Agent
from ..agents.messages import Weights

# Given the version held, returns other weights if there are any.
FetchWeights = Callable[[int], Weights | None]


class WeightClient:
    def __init__(self, agent: Agent, fetch: FetchWeights, device: torch.device | None = None) -> None:
        """With a `device`, `twin` is an agent there that has the same weights."""
        self.agent, self._fetch = agent.eval(), fetch
        self.twin = device and (agent if device == agent.device else Agent(agent.settings, agent.spec, device).eval())
        if agent.settings.network.shortcuts and agent.device.type == "cpu":
            agent.follow()
        self.version = -1
        self._ticks = 0
        self._refresh()
        while self.version < 0:  # the learner is still starting
            time.sleep(0.1)
            self._refresh()

    def tick(self) -> None:
        """Count one step, and look for new weights if it is time."""
        self._ticks += 1
        if self._ticks % self.agent.settings.actor.refresh_steps == 0:
            self._refresh()

    def take(self, weights: Weights) -> None:
        for agent in {self.agent, self.twin or self.agent}:
            agent.load_weights(weights.blob)
        self.version = weights.version

    def _refresh(self) -> None:
        if (weights := self._fetch(self.version)) is not None:
            self.take(weights)
