"""Fetches and opens batches in a thread while the learner computes."""

import queue
import threading
from collections.abc import Callable

import numpy as np

from ..agents.batch import Batch
from ..replay.service import Sample

Feedback = tuple[np.ndarray, np.ndarray]  # ids [B] and their new priorities [B]

DEPTH = 2


class Prefetcher:
    """`fetch` hands new priorities to replay and brings back some samples, or none after a short wait."""

    def __init__(self, fetch: Callable[[list[Feedback]], list[Sample]], open_: Callable[[Sample], Batch]) -> None:
        self._fetch, self._open = fetch, open_
        self._ready: queue.Queue[tuple[np.ndarray, Batch] | Exception] = queue.Queue(DEPTH)
        self._feedback: queue.SimpleQueue[Feedback] = queue.SimpleQueue()
        threading.Thread(target=self._run, name="prefetch", daemon=True).start()

    def take(self, timeout: float) -> tuple[np.ndarray, Batch] | None:
        """The next ids and their batch, or None if there is none in time. Raises what the thread met."""
        try:
            item = self._ready.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return item

    def give_back(self, ids: np.ndarray, priorities: np.ndarray) -> None:
        self._feedback.put((ids, priorities))

    def _run(self) -> None:
        try:
            while True:
                feedback = [self._feedback.get() for _ in range(self._feedback.qsize())]
                for sample in self._fetch(feedback):
                    self._ready.put((sample.ids, self._open(sample)))
        except Exception as error:
            self._ready.put(error)
