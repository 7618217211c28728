"""Cuts an actor's stream of rows into overlapping sequences."""

import math

import numpy as np
import torch
from torch import Tensor

from ..actors.player import Moment
from ..replay.sequence import Parcel, SequenceCodec
from .agent import Agent
from .batch import Rows
from .episodic_control import loss as episodic_control
from .returns import select
from .window import Window

HALF_MAX = float(np.finfo(np.float16).max)


class SequenceBuilder:
    """Makes one sequence for each of N environments at a time."""

    def __init__(self, agent: Agent, envs: int, ahead: int = 0) -> None:
        """A sequence is held back until `ahead` more rows have followed it."""
        self._td, self._settings = agent.td, agent.settings
        self._codec = SequenceCodec(agent.settings, agent.spec)
        self._records = np.zeros(envs, self._codec.dtype)
        outputs = math.prod(agent.settings.value_shape) * agent.spec.actions
        self._window = Window(agent, envs, agent.settings.replay.rows + ahead, outputs)

    def add(self, moment: Moment) -> Parcel | None:
        """Append a row to every sequence. Returns them, with their first priorities, when they are full."""
        if not self._window.add(moment):
            return None
        window, records, s = self._window, self._records, self._settings.replay
        records["observation"], records["rows"] = window.observation[:, : s.rows], window.rows[:, : s.rows]
        records["state"] = window.state[:, 0].clip(-HALF_MAX, HALF_MAX)
        q = torch.from_numpy(window.outputs[:, s.burn_in :]).transpose(0, 1)
        priorities = self._assess(q, Rows.of(window.rows.T[s.burn_in :]))
        return Parcel(self._codec.compress(records), priorities.numpy())

    def _assess(self, q: Tensor, rows: Rows) -> Tensor:
        """Priorities [N] from the Q-values that the actor acted on, which stand in for the target network's too."""
        rows = self._td.normalise(rows)
        errors, _ = self._td.steady(self._td.errors(q, q, q, rows), None, rows)
        return self._td.priorities(errors, rows)


class ReturnBuilder(SequenceBuilder):
    """Sequences that carry the whole n-step return of each trained row."""

    def __init__(self, agent: Agent, envs: int) -> None:
        super().__init__(agent, envs, ahead=agent.settings.learner.n_step - 1)

    def _assess(self, q: Tensor, rows: Rows) -> Tensor:
        length = self._settings.replay.length
        targets = episodic_control.targets(q, rows, self._settings)[:length]
        self._records["target"] = targets.T.numpy()
        rows = rows.during(slice(length + 1))
        errors = (targets - select(q[:length], rows.action[1:])) * ~rows.last[:-1]
        return self._td.priorities(errors, rows)
