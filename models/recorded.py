"""Replays many small kernels as one CUDA graph, since launching each would take longer than running it."""

import warnings
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

EAGER_CALLS = 3  # these let cuDNN choose its kernels
ACTING, LEARNING = -1, 0  # priorities of streams. The lower goes first

Result = TypeVar("Result")


class Recorded(Generic[Result]):
    """Calls `work` on tensors whose shapes never change. Each call overwrites the tensors that it last returned.

    The work must not synchronise with the host, and the weights that it reads must change only in place.
    """

    def __init__(
        self,
        work: Callable[..., Result],
        name: str,
        generator: torch.Generator | None = None,
        eager_calls: int = EAGER_CALLS,
        priority: int = ACTING,
    ) -> None:
        """`name` begins the warning if recording fails. Every replay draws new numbers from the `generator`.

        Graphs that run at once need different priorities: torch reuses streams within one, and cuBLAS's memory too.
        """
        self._work, self._name, self._generator, self._eager_calls = work, name, generator, eager_calls
        self._stream, self._calls = torch.cuda.Stream(priority=priority), 0
        self._recorded: tuple[torch.cuda.CUDAGraph, list[Tensor], Result] | None = None

    def __call__(self, *given: Tensor) -> Result:
        if self._calls == self._eager_calls:
            self._record([tensor.clone() for tensor in given])
        self._calls += 1
        if self._recorded is None:
            return self._eagerly(given)
        graph, fixed, result = self._recorded
        for place, values in zip(fixed, given, strict=True):
            place.copy_(values)
        graph.replay()
        return result

    @property
    def recorded(self) -> bool:
        return self._recorded is not None

    def _eagerly(self, given: tuple[Tensor, ...]) -> Result:
        """On the stream that the graph is recorded on, as autograd requires."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._work(*given)
        torch.cuda.current_stream().wait_stream(self._stream)
        return result

    def _record(self, fixed: list[Tensor]) -> None:
        graph = torch.cuda.CUDAGraph()
        try:
            if self._generator is not None:
                graph.register_generator_state(self._generator)
            # Another thread may go on uploading meanwhile.
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                result = self._work(*fixed)
        except RuntimeError as error:
            warnings.warn(f"{self._name} runs without a CUDA graph, and so more slowly: {error}", stacklevel=1)
        else:
            self._recorded = graph, fixed, result
