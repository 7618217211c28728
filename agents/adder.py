"""What an actor makes of its steps. By default that is overlapping sequences, for replay."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..envs.batch import EnvBatch, TimeStep
from ..replay.sequence import Parcel, SequenceCodec
from .agent import Agent
from .batch import Rows
from .messages import Gradients
from .policy import GreedyPolicy
from .window import ActorOutput, Window

HALF_MAX = float(np.finfo(np.float16).max)


class HeldWeights(Protocol):
    agent: Agent
    version: int


class Playing(Protocol):
    envs: EnvBatch
    policy: GreedyPolicy
    arrival: TimeStep  # the observations that come next, and have no action yet

    def describe(self, intrinsic: np.ndarray) -> np.ndarray:
        """The rows [N] of `arrival`."""
        ...


class Source(Protocol):
    """An actor, as its adder sees it."""

    @property
    def weights(self) -> HeldWeights: ...

    @property
    def player(self) -> Playing: ...


class Adder(Protocol):
    def add(self, moment: ActorOutput) -> Parcel | Gradients | None:
        """Take one row from each environment. Returns a message when there is one to send."""
        ...


class SequenceAdder:
    """Makes one sequence for each of N environments at a time."""

    def __init__(self, agent: Agent, envs: int, ahead: int = 0) -> None:
        """A sequence is held back until `ahead` more rows have followed it."""
        self._agent, self._settings = agent, agent.settings
        self._codec = SequenceCodec(agent.settings, agent.spec)
        self._records = np.zeros(envs, self._codec.dtype)
        self._window = Window(agent, envs, agent.settings.replay.rows + ahead)

    def add(self, moment: ActorOutput) -> Parcel | None:
        """Append a row to every sequence. Returns them, with their first priorities, when they are full."""
        if not self._window.add(moment):
            return None
        window, records, s = self._window, self._records, self._settings.replay
        records["observation"], records["rows"] = window.observation[:, : s.rows], window.rows[:, : s.rows]
        records["state"] = window.state[:, 0].clip(-HALF_MAX, HALF_MAX)
        outputs = torch.from_numpy(window.outputs[:, s.burn_in :]).transpose(0, 1)
        priorities = self.assess(outputs, Rows.of(window.rows.T[s.burn_in :]))
        return Parcel(self._codec.compress(records), priorities.numpy())

    @property
    def allowed(self) -> Tensor | None:
        """The allowed actions [T + 1, N, A] in the rows that `assess` is given. None if there is no mask."""
        observation = torch.from_numpy(self._window.observation[:, self._settings.replay.burn_in :])
        return self._agent.inputs.allowed(observation.transpose(0, 1))

    def assess(self, outputs: Tensor, rows: Rows) -> Tensor:
        """First priorities [N], given the outputs [T + 1, N, ...] that the actor acted on and their rows [T + 1, N]."""
        return torch.ones(outputs.shape[1])
