"""Sampling in proportion to weights."""

import numpy as np

FAN_OUT = 32


class SumTree:
    """A wide tree, so that a batch takes few NumPy calls. Sums are recomputed, never adjusted, and cannot drift."""

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # leaves first; each is [nodes above, FAN_OUT]
        while not self._levels or size > 1:
            size = -(-size // FAN_OUT)
            self._levels.append(np.zeros((size, FAN_OUT)))

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    def get(self, slots: np.ndarray) -> np.ndarray:
        return self._levels[0].ravel()[slots]

    def set(self, slots: np.ndarray, weights: np.ndarray) -> None:
        for level in self._levels:
            level.ravel()[slots] = weights
            slots = slots // FAN_OUT
            weights = level[slots].sum(1)

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """The slots at `fractions` (each in [0, 1)) of the way through the total. Their weights are above 0."""
        rows = np.arange(len(fractions))
        nodes = np.zeros(len(fractions), np.int64)
        remaining = fractions * self.total
        for level in reversed(self._levels):
            weights = level[nodes]
            ends = weights.cumsum(1)
            remaining = remaining.clip(0, np.nextafter(ends[:, -1], 0))  # rounding must not lead to an empty child
            child = (ends <= remaining[:, None]).sum(1)
            remaining -= ends[rows, child] - weights[rows, child]
            nodes = nodes * FAN_OUT + child
        return nodes
