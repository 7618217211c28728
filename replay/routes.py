"""The best episodes of a run, which are kept apart from the ring and so are never evicted by age."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

NEAR_BEST = 0.8  # a route with less than this share of the best score may lead another way, and is dropped
SEQUENCES_PER_DRAW = 8  # a batch takes at most one sequence in this many, so that a lone route does not swamp it


@dataclass(frozen=True, eq=False)
class Route:
    """An episode up to its highest score."""

    score: float
    steps: int  # that it took, with its detours
    blobs: list[bytes]  # the sequences that hold a step to imitate
    marks: np.ndarray  # bool [len(blobs), replay.length]: those steps
    goal: int | None = None  # the scene to which it goes on from that score, if it does

    @property
    def origin(self) -> tuple[bytes, int]:
        """Its first step, which tells its episode from every other."""
        return self.blobs[0], int(self.marks[0].argmax())


class Archive:
    """Holds at most `size` routes: the highest scores first, and among equals the quickest."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.routes: list[Route] = []
        self._pool: list[tuple[bytes, np.ndarray]] = []

    def admits(self, score: float, steps: int) -> bool:
        if not self.routes:
            return score > 0
        best, worst = self.routes[0], self.routes[-1]
        has_place = len(self.routes) < self._size or (score, -steps) > (worst.score, -worst.steps)
        return has_place and score >= NEAR_BEST * best.score

    def add(self, routes: Iterable[Route]) -> None:
        """A route takes the place of one that it continues."""
        for new in routes:
            held = [*(old for old in self.routes if old.origin != new.origin), new]
            held.sort(key=lambda route: (-route.score, route.steps))
            self.routes = [route for route in held[: self._size] if route.score >= NEAR_BEST * held[0].score]
            self._pool = [pair for route in self.routes for pair in zip(route.blobs, route.marks, strict=True)]

    def draw(self, most: int, random: np.random.Generator) -> list[tuple[bytes, np.ndarray]]:
        """Sequences with their marks [replay.length], all equally likely."""
        count = min(most, -(-len(self._pool) // SEQUENCES_PER_DRAW))
        return [self._pool[i] for i in random.integers(len(self._pool), size=count).tolist()] if count else []
