"""An actor's latest rows."""

import numpy as np

from ..actors.player import Moment
from ..replay.sequence import ROW
from .agent import Agent


class Window:
    """`size` rows for each of N environments. Every array is [N, size, ...], and they all fill at the same step."""

    def __init__(self, agent: Agent, envs: int, size: int, outputs: int) -> None:
        """`outputs` is how many the network has, or 0 to keep none."""
        self.observation = np.zeros((envs, size, agent.spec.size), agent.spec.dtype)
        self.rows = np.zeros((envs, size), ROW)
        self.state = np.zeros((envs, size, *agent.settings.network.state_shape), np.float32)
        self.outputs = np.zeros((envs, size, outputs), np.float32)
        self._columns = self.observation, self.rows, self.state, self.outputs
        self._size, self._period = size, agent.settings.replay.period
        # The first burn-in is filler, so that an actor's very first steps are trained on as well.
        self._filled = agent.settings.replay.burn_in
        self.rows["last"] = True

    def add(self, moment: Moment) -> bool:
        """Append a row. Returns whether the window is now full; the next call then drops `replay.period` rows."""
        if self._filled == self._size:
            self._filled -= self._period
            for column in self._columns:
                column[:, : self._filled] = column[:, self._period :]
        outputs = moment.q if moment.outputs is None else moment.outputs
        for column, value in zip(self._columns, (moment.observation, moment.rows, moment.state, outputs), strict=True):
            if column.size:
                column[:, self._filled] = value
        self._filled += 1
        return self._filled == self._size
