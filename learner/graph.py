"""Replays an update's thousands of small kernels as one CUDA graph."""

import warnings
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from ..agents.batch import Batch, Rows

EAGER_STEPS = 3  # these create the optimisers' state, and let cuDNN choose its kernels

Result = TypeVar("Result")


class Captured(Generic[Result]):
    """Calls `step`, which must not synchronise with the host. Each call overwrites the tensors that it returned."""

    def __init__(self, step: Callable[[Batch], Result], generator: torch.Generator) -> None:
        self._step, self._generator, self._calls = step, generator, 0
        self._stream = torch.cuda.Stream()
        warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")  # in the eager steps
        self._recorded: tuple[torch.cuda.CUDAGraph, Batch, Result] | None = None

    def __call__(self, batch: Batch) -> Result:
        self._calls += 1
        if self._calls == EAGER_STEPS + 1:
            self._record(batch)
        if self._recorded is None:
            return self._eagerly(batch)
        graph, fixed, result = self._recorded
        for place, values in zip(_tensors(fixed), _tensors(batch), strict=True):
            place.copy_(values)
        graph.replay()
        return result

    @property
    def recorded(self) -> bool:
        return self._recorded is not None

    def _eagerly(self, batch: Batch) -> Result:
        """On the stream that the graph is recorded on, as autograd requires."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return result

    def _record(self, batch: Batch) -> None:
        observation, state, weights, *rows = (tensor.clone() for tensor in _tensors(batch))
        marks = None if batch.marks is None else rows.pop()
        graph, fixed = torch.cuda.CUDAGraph(), Batch(observation, Rows(*rows), state, weights, marks=marks)
        try:
            graph.register_generator_state(self._generator)  # so that every replay draws new noise
            # The prefetch thread goes on uploading meanwhile.
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                result = self._step(fixed)
        except RuntimeError as error:
            warnings.warn(f"The update runs without a CUDA graph, and so more slowly: {error}", stacklevel=1)
        else:
            self._recorded = graph, fixed, result


def _tensors(batch: Batch) -> list[Tensor]:
    return [batch.observation, batch.state, batch.weights, *batch.rows, *([] if batch.marks is None else [batch.marks])]
