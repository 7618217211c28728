"""Replays an update's thousands of small kernels as one CUDA graph."""

import warnings
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from ..agents.batch import Batch, Rows
from ..models.recorded import LEARNING, Recorded

EAGER_STEPS = 3  # these create the optimisers' state, and let cuDNN choose its kernels

Result = TypeVar("Result")


class Captured(Generic[Result]):
    """Calls `step`, which must not synchronise with the host. Each call overwrites the tensors that it returned."""

    def __init__(self, step: Callable[[Batch], Result], generator: torch.Generator) -> None:
        warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")  # in the eager steps
        self._step = Recorded(lambda *tensors: step(_batch(*tensors)), "The update", generator, EAGER_STEPS, LEARNING)

    def __call__(self, batch: Batch) -> Result:
        marks = [] if batch.marks is None else [batch.marks]
        return self._step(batch.observation, batch.state, batch.weights, *batch.rows, *marks)

    @property
    def recorded(self) -> bool:
        return self._step.recorded


def _batch(observation: Tensor, state: Tensor, weights: Tensor, *others: Tensor) -> Batch:
    rows, marks = others[: len(Rows._fields)], others[len(Rows._fields) :]
    return Batch(observation, Rows(*rows), state, weights, marks=marks[0] if marks else None)
