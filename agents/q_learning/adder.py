"""Sequences whose first priority is their TD error."""

from torch import Tensor

from ..adder import SequenceAdder
from ..batch import Rows
from .td import td_of


class TDAdder(SequenceAdder):
    def assess(self, outputs: Tensor, rows: Rows) -> Tensor:
        """The Q-values that the actor acted on stand in for the target network's too."""
        td = td_of(self._agent)
        rows = td.normalise(rows)
        errors, _ = td.steady(td.errors(outputs, outputs, outputs, rows, self.allowed), None, rows)
        return td.priorities(errors, rows)
