"""Routes that go on from the best score to a scene beyond it. The scenes take turns to be the goal."""

from collections import Counter
from collections.abc import Iterable

from .routes import Archive, Route

UNKNOWN = -1  # the goal of a route to a scene that the learner had not yet met, and so a different one each time


class Frontier:
    """Holds `size` routes for each goal. A higher score starts it afresh."""

    def __init__(self, size: int, turn: int) -> None:
        self._size, self._turn = size, turn
        self._begin(0.0)

    def _begin(self, score: float) -> None:
        self._score, self._goal, self._left = score, 0, 0
        self._archives: dict[int, Archive] = {}
        self._turns: Counter[int] = Counter()

    def admits(self, score: float, steps: int, goal: int) -> bool:
        if score == self._score and goal in self._archives:
            return self._archives[goal].admits(score, steps)
        return score >= self._score

    def add(self, routes: Iterable[Route]) -> None:
        """Those without a goal only tell it the score."""
        for route in routes:
            if route.score > self._score:
                self._begin(route.score)
            if route.goal is not None and route.score == self._score:
                if route.goal not in self._archives:
                    self._archives[route.goal], self._left = Archive(self._size), 0
                self._archives[route.goal].add([route])

    def take(self) -> Archive | None:
        """The routes for the next batch. A turn of `turn` batches goes to the goal that has had the fewest, and
        among equals to the newest. A new goal ends the turn. `UNKNOWN` is forgotten after its turn."""
        if not self._left and self._goal == UNKNOWN:
            del self._archives[UNKNOWN], self._turns[UNKNOWN]
            self._goal = 0
        if not self._archives:
            return None
        if not self._left:
            self._goal, self._left = min(reversed(self._archives), key=self._turns.__getitem__), self._turn
            self._turns[self._goal] += 1
        self._left -= 1
        return self._archives[self._goal]
