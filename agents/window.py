"""An actor's latest rows."""

from typing import NamedTuple

import numpy as np

from ..replay.sequence import ROW
from .agent import Agent
from .messages import Episode


class ActorOutput(NamedTuple):
    """One row from each of N environments, and what was made of it."""

    observation: np.ndarray  # [N, spec.size]
    rows: np.ndarray  # [N] of ROW
    state: np.ndarray  # [N, ...], the network's state before this row
    q: np.ndarray  # [N, A]
    bonus_parts: dict[str, np.ndarray]  # each [N]
    finished: list[Episode]  # the episodes that the actions taken here ended
    outputs: np.ndarray | None = None  # [N, V * A], the values that `q` was made of; by default `q` itself


class Window:
    """`size` rows for each of N environments. Every array is [N, size, ...], and they all fill at the same step."""

    def __init__(self, agent: Agent, envs: int, size: int, outputs: int = 0) -> None:
        """`outputs` is how many the policy gives, if that is known before the first row."""
        self.observation = np.zeros((envs, size, agent.spec.size), agent.spec.dtype)
        self.rows = np.zeros((envs, size), ROW)
        self.state = np.zeros((envs, size, *agent.settings.network.state_shape), np.float32)
        self.outputs = np.zeros((envs, size, outputs), np.float32)
        self._size, self._period = size, agent.settings.replay.period
        # The first burn-in is filler, so that an actor's very first steps are trained on as well.
        self._filled = agent.settings.replay.burn_in
        self.rows["last"] = True

    def add(self, moment: ActorOutput) -> bool:
        """Append a row. Returns whether the window is now full; the next call then drops `replay.period` rows."""
        outputs = moment.q if moment.outputs is None else moment.outputs
        if not self.outputs.size:
            self.outputs = np.zeros((*self.rows.shape, outputs.shape[1]), np.float32)
        columns = self.observation, self.rows, self.state, self.outputs
        if self._filled == self._size:
            self._filled -= self._period
            for column in columns:
                column[:, : self._filled] = column[:, self._period :]
        for column, value in zip(columns, (moment.observation, moment.rows, moment.state, outputs), strict=True):
            if column.size:
                column[:, self._filled] = value
        self._filled += 1
        return self._filled == self._size
