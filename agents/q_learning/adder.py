"""Sequences whose first priority is their TD error."""

from dataclasses import replace

import torch
from torch import Tensor

from ...replay.sequence import Parcel
from ..adder import SequenceAdder
from ..agent import Agent
from ..batch import Rows
from ..imitation.trails import Trails
from ..window import ActorOutput
from .emphasis import emphasis
from .td import td_of


class TDAdder(SequenceAdder):
    def assess(self, outputs: Tensor, rows: Rows) -> Tensor:
        """The Q-values that the actor acted on stand in for the target network's too."""
        agent, td = self._agent, td_of(self._agent)
        rows = td.normalise(rows)
        errors, _ = td.steady(td.errors(outputs, outputs, outputs, rows, self.allowed), None, rows)
        priorities = td.priorities(errors, rows)
        if agent.settings.emphasises:
            last = torch.as_tensor(self._records["observation"][:, -1], device=agent.device)
            priorities *= emphasis(agent, agent.inputs(last)).cpu()
        return priorities


class RouteAdder(TDAdder):
    """Also sends the routes of its best episodes."""

    def __init__(self, agent: Agent, envs: int) -> None:
        super().__init__(agent, envs)
        self._trails = Trails(agent, envs)

    def add(self, moment: ActorOutput) -> Parcel | None:
        parcel = super().add(moment)
        return parcel and replace(parcel, routes=self._trails.follow(parcel.blobs, self._records))
