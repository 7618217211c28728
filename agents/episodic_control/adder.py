"""Sequences that carry the whole n-step return of each trained row."""

from torch import Tensor

from ..adder import SequenceAdder
from ..agent import Agent
from ..batch import Rows
from ..returns import restrict, select
from .loss import targets


class ReturnAdder(SequenceAdder):
    def __init__(self, agent: Agent, envs: int) -> None:
        super().__init__(agent, envs, ahead=agent.settings.learner.n_step - 1)

    def assess(self, outputs: Tensor, rows: Rows) -> Tensor:
        length = self._settings.replay.length
        returns = targets(restrict(outputs, self.allowed), rows, self._settings)[:length]
        self._records["target"] = returns.T.numpy()
        rows = rows.during(slice(length + 1))
        errors = (returns - select(outputs[:length], rows.action[1:])) * ~rows.last[:-1]
        return self._agent.td.priorities(errors, rows)
